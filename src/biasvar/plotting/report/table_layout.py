"""The layout of a table in HTML, so that no number is cut and the highlighted row is visible."""

from dataclasses import replace

from biasvar.results.formatting import TextTable
from biasvar.results.text.curve_fit_text import EquationTable

# In em. In a container narrower than its breakpoint, a table becomes a card for each row.
BREAKPOINTS = (16, 20, 24, 30, 36, 44, 52, 62, 74)
# In em: a bold digit of a wide font, and the padding of a cell.
CHARACTER_WIDTH = 0.68
CELL_PADDING = 1.1
MAX_TEXT_COLUMN_LENGTH = 12
# A longer table is collapsed to an excerpt.
MAX_VISIBLE_ROWS = 15
EXCERPT_ROWS = 9


def select_layout_class(table: TextTable) -> str:
    if isinstance(table, EquationTable):
        return "bv-equation"
    return f"bv-breakpoint-{find_breakpoint(table) or 'cards'}"


def find_breakpoint(table: TextTable) -> int | None:
    """Return the smallest breakpoint at which `table` fits, with its cells wrapped at spaces."""
    required_width = 0.0
    for index, cells in enumerate(zip(table.header, *table.rows, strict=True)):
        if index < table.text_columns:  # text may break anywhere
            max_length = min(max(map(len, cells)), MAX_TEXT_COLUMN_LENGTH)
        else:
            max_length = max(len(word) for cell in cells for word in cell.split() or [""])
        required_width += CHARACTER_WIDTH * max_length + CELL_PADDING
    return next((width for width in BREAKPOINTS if width >= required_width), None)


def build_excerpt(table: TextTable) -> TextTable | None:
    """Return the rows around the highlighted one, or None if `table` is short enough to show."""
    if len(table.rows) <= MAX_VISIBLE_ROWS:
        return None
    if (index := table.highlighted_index) is None:
        return replace(table, rows=table.rows[:EXCERPT_ROWS])
    start = max(min(index - EXCERPT_ROWS // 2, len(table.rows) - EXCERPT_ROWS), 0)
    rows = table.rows[start : start + EXCERPT_ROWS]
    return replace(table, rows=rows, highlighted_index=index - start)
