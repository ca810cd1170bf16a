// Checks of a rendered page. Each find function returns a description of every fault.

// Ascenders and descenders fill about this fraction of a line's box.
const GLYPH_HEIGHT_FRACTION = 0.74;
// In pixels.
const TOLERANCE = 0.5;
const queryElements = (selector, root = document) => [...root.querySelectorAll(selector)];
const isVisible = (element) => (element.ownerSVGElement ?? element).checkVisibility({ visibilityProperty: true });

// Painting is slow, and the checks need only the layout.
function disablePainting() {
  document.body.style.clipPath = "inset(50%)";
}

function unfoldSections() {
  for (const section of queryElements("details")) section.open = true;
}

function moveSlider(key) {
  for (const slider of queryElements("input[type=range]")) {
    slider.value = slider[key];
    slider.dispatchEvent(new Event("input"));
  }
}

function buildTextBox(element, text, { x, y, width, height }, matrix) {
  const margin = (height * (1 - GLYPH_HEIGHT_FRACTION)) / 2;
  const [top, bottom] = [y + margin, y + height - margin];
  const { a, b, c, d, e, f } = matrix ?? { a: 1, b: 0, c: 0, d: 1, e: 0, f: 0 };
  const corners = [[x, top], [x + width, top], [x + width, bottom], [x, bottom]]
    .map(([u, v]) => [a * u + c * v + e, b * u + d * v + f]);
  const [xs, ys] = [0, 1].map((index) => corners.map((corner) => corner[index]));
  return {
    element, text, corners,
    left: Math.min(...xs), right: Math.max(...xs), top: Math.min(...ys), bottom: Math.max(...ys),
  };
}

// Returns a box, which may be rotated, for each visible line of HTML or SVG text and each formula.
function collectTextBoxes() {
  const boxes = [], range = document.createRange();
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, text = node.data.trim(), element = node.parentElement;
    if (!text || element.closest("title, math") || !isVisible(element)) continue;
    if (element.ownerSVGElement) {
      boxes.push(buildTextBox(element, text, element.getBBox(), element.getScreenCTM()));
    } else {
      range.selectNodeContents(node);
      // Text that ends in an ellipsis is drawn only within its element.
      const isClipped = getComputedStyle(element).textOverflow == "ellipsis";
      for (const line of (isClipped ? element : range).getClientRects()) boxes.push(buildTextBox(element, text, line));
    }
  }
  for (const formula of queryElements("math").filter(isVisible)) {
    range.selectNodeContents(formula);
    boxes.push(buildTextBox(formula, formula.textContent, range.getBoundingClientRect()));
  }
  return boxes.filter((box) => box.right - box.left > TOLERANCE);
}

function describeBox({ element, text }) {
  const parent = element.closest("[data-view], [id]");
  return `${parent?.dataset.view ?? parent?.id}: ${text.slice(0, 40)}`;
}

// Two rectangles are disjoint if their projections onto one of their edges are.
function doBoxesIntersect(...boxes) {
  return boxes.every(({ corners }) => [0, 1].every((index) => {
    const [dx, dy] = [0, 1].map((axis) => corners[index + 1][axis] - corners[index][axis]);
    const [first, second] = boxes.map((box) => box.corners.map(([x, y]) => (x * dx + y * dy) / Math.hypot(dx, dy)));
    return Math.min(Math.max(...first), Math.max(...second)) - Math.max(Math.min(...first), Math.min(...second)) > TOLERANCE;
  }));
}

function findOverlaps(boxes) {
  const sorted = boxes.toSorted((first, second) => first.top - second.top), faults = [];
  sorted.forEach((box, index) => {
    for (let other; (other = sorted[++index]) && other.top < box.bottom; ) {
      if (other.left < box.right && box.left < other.right && doBoxesIntersect(box, other)) {
        faults.push(`${describeBox(box)} overlaps ${describeBox(other)}`);
      }
    }
  });
  return faults;
}

// Text beyond the page's edge, and code that would have to be scrolled.
function findCutText(boxes) {
  const pageWidth = document.documentElement.clientWidth;
  return [
    ...boxes.filter((box) => box.left < -1 || box.right > pageWidth + 1),
    ...queryElements("pre")
      .filter((element) => element.scrollWidth > element.clientWidth + 1)
      .map((element) => ({ element, text: element.textContent })),
  ].map((box) => `${describeBox(box)} is cut`);
}

function findLayoutFaults() {
  const boxes = collectTextBoxes();
  if (!boxes.some((box) => box.element.ownerSVGElement)) return ["no figure has visible text"];
  return [...findOverlaps(boxes), ...findCutText(boxes)];
}

// Two ticks of one axis, or two entries of one legend, with the same label.
function findAmbiguousLabels() {
  const groups = queryElements(".bv-axis, .bv-legend");
  if (!groups.length) return ["no figure has an axis"];
  return groups.flatMap((element) => {
    const labels = [...new Set(queryElements("text", element).map((line) => line.closest(".bv-lines") ?? line))];
    const texts = labels.map((label) => label.textContent);
    const repeated = texts.filter((text, index) => texts.indexOf(text) < index);
    return repeated.map((text) => `${describeBox({ element, text })} is ambiguous`);
  });
}

// Returns [red, green, blue, alpha], each from 0 to 1.
function parseColour(colour, opacity = 1) {
  const [red, green, blue, alpha = 1] = colour.match(/[\d.]+/g).map(Number);
  const scale = colour.startsWith("rgb") ? 255 : 1;
  return [red / scale, green / scale, blue / scale, alpha * opacity];
}

function blendColours(below, above) {
  return [0, 1, 2].map((index) => above[index] * above[3] + below[index] * (1 - above[3]));
}

function computeLuminance(colour) {
  const [red, green, blue] = colour.map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

// Returns the filled shapes of a figure, such as bars and heatmap cells, in painting order.
function collectShapes(chart) {
  return queryElements("path:not(defs *, .bv-tooltips *)", chart).flatMap((element) => {
    const { fill, fillOpacity, opacity } = getComputedStyle(element);
    if (!fill.startsWith("rgb")) return [];
    return { element, box: element.getBoundingClientRect(), colour: parseColour(fill, fillOpacity * opacity) };
  });
}

// Text whose contrast with the colours behind it is below WCAG AA's 4.5, whatever its size.
function findLowContrast() {
  const shapes = new Map(queryElements(".bv-chart svg").filter(isVisible).map((chart) => [chart, collectShapes(chart)]));
  return collectTextBoxes().flatMap((textBox) => {
    const { element } = textBox, layers = [], style = getComputedStyle(element);
    let opacity = 1;
    for (let ancestor = element; ancestor; ancestor = ancestor.parentElement) {
      const ancestorStyle = getComputedStyle(ancestor);
      layers.unshift(parseColour(ancestorStyle.backgroundColor));
      opacity *= ancestorStyle.opacity;
    }
    const centre = new DOMPoint((textBox.left + textBox.right) / 2, (textBox.top + textBox.bottom) / 2);
    for (const { element: shape, box, colour } of shapes.get(element.ownerSVGElement) ?? []) {
      const isNear = box.left < centre.x && centre.x < box.right && box.top < centre.y && centre.y < box.bottom;
      if (isNear && shape.isPointInFill(centre.matrixTransform(shape.getScreenCTM().inverse()))) layers.push(colour);
    }
    const background = layers.reduce(blendColours, [1, 1, 1]);
    const colour = element.ownerSVGElement ? parseColour(style.fill, opacity * style.fillOpacity) : parseColour(style.color, opacity);
    const luminances = [background, blendColours(background, colour)].map((each) => computeLuminance(each) + 0.05);
    const ratio = Math.max(...luminances) / Math.min(...luminances);
    return ratio < 4.5 ? `${describeBox(textBox)} has contrast ${ratio.toFixed(2)}` : [];
  });
}
