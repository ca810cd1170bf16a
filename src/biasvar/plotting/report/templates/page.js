"use strict";

// In pixels. A point this near to the pointer takes precedence over its row or column.
const POINT_RADIUS = 9;
const tooltip = document.getElementById("tooltip");
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
let activeHotspot = null;

function getCentre(hotspot) {
  const box = hotspot.querySelector("circle").getBoundingClientRect();
  return [box.x + box.width / 2, box.y + box.height / 2];
}

function measureDistance(hotspot, event) {
  const [x, y] = getCentre(hotspot);
  if (hotspot.classList.contains("bv-row")) return POINT_RADIUS + Math.abs(y - event.y);
  if (hotspot.classList.contains("bv-column")) return POINT_RADIUS + Math.abs(x - event.x);
  return Math.hypot(x - event.x, y - event.y);
}

function hideTooltip() {
  activeHotspot?.classList.remove("active");
  activeHotspot = null;
  tooltip.textContent = "";
  tooltip.style.left = "0";
}

function showTooltip(hotspot) {
  if (hotspot === activeHotspot) return;
  hideTooltip();
  activeHotspot = hotspot;
  hotspot.classList.add("active");
  tooltip.textContent = hotspot.dataset.text;
  const [x, y] = getCentre(hotspot);
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(x - width / 2, document.documentElement.clientWidth - width - 8);
  tooltip.style.left = `${scrollX + Math.max(left, 8)}px`;
  tooltip.style.top = `${scrollY + (y > height + 24 ? y - height - 16 : y + 16)}px`;
}

function enableTooltips(chart) {
  const hotspots = queryAll(".bv-tooltips > g", chart);
  if (!hotspots.length) return;
  // The <title> elements give native tooltips without scripts, and would duplicate these.
  for (const hotspot of hotspots) {
    hotspot.dataset.text = hotspot.firstChild.textContent;
    hotspot.firstChild.remove();
  }
  function showNearest(event) {
    const distances = hotspots.map((hotspot) => measureDistance(hotspot, event));
    showTooltip(hotspots[distances.indexOf(Math.min(...distances))]);
  }
  chart.tabIndex = 0;
  chart.addEventListener("pointermove", showNearest);
  chart.addEventListener("pointerdown", showNearest);
  chart.addEventListener("mouseleave", hideTooltip);
  chart.addEventListener("blur", () => chart.contains(activeHotspot) && hideTooltip());
  chart.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hideTooltip();
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    showTooltip(hotspots.at((Math.max(hotspots.indexOf(activeHotspot), -step, -1) + step) % hotspots.length));
  });
}

function enableSlider(slider) {
  function updateStop() {
    const label = slider.list.options[slider.value].dataset.model;
    hideTooltip();
    document.getElementById("model").textContent = label;
    slider.setAttribute("aria-valuetext", label);
    for (const element of queryAll("[data-stop]")) element.hidden = element.dataset.stop !== slider.value;
    for (const mark of queryAll(".bv-tooltips [data-model]")) mark.classList.toggle("current", mark.dataset.model === label);
    for (const row of queryAll(".bv-section tbody tr")) row.classList.toggle("current", row.cells[0].textContent === label);
  }
  slider.parentElement.hidden = false;
  slider.addEventListener("input", updateStop);
  updateStop();
}

function enableCopyButton(button) {
  const code = button.nextElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    // Without clipboard access, as on an insecure origin, the selection can still be copied by hand.
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.textContent);
    if (navigator.clipboard) button.textContent = "Copied";
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}

queryAll(".bv-snippet button").forEach(enableCopyButton);
queryAll(".bv-chart svg").forEach(enableTooltips);
queryAll("#complexity input").forEach(enableSlider);
document.getElementById("hint").hidden = false;
addEventListener("resize", hideTooltip);
