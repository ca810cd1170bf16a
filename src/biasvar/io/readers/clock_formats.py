"""Rewriting of a workbook's clock formats, such as h:mm, as elapsed time.

calamine reads a clock value of 24:00 or more as a date near the epoch, and wraps a negative one
around midnight. With the format [h]:mm:ss it returns the stored value.
"""

import re
import shutil
import zipfile
from datetime import datetime
from pathlib import Path

# Excel's built-in number formats: clock times, and elapsed time.
_CLOCK_FORMAT_IDS = frozenset({b"18", b"19", b"20", b"21", b"45", b"47"})
_ELAPSED_FORMAT_ID = b"46"
_NUMBER_FORMAT = re.compile(rb"<(?:\w+:)?numFmt\s[^<>]*>")
_ATTRIBUTE = re.compile(rb"""(\w+)=(["'])(.*?)\2""")
_STYLE_FORMAT_ID = re.compile(rb"""(<(?:\w+:)?xf\s[^<>]*?\bnumFmtId=["'])([0-9]+)""")
_LITERAL = re.compile(rb'&quot;.*?&quot;|".*?"|\[.*?\]|[\\_*].')
_DATE_1904 = re.compile(rb"""\bdate1904=["'](?:1|true)""")


def rewrite_clock_formats(file: Path, output_directory: Path) -> Path:
    """Return a copy of the workbook without clock formats, or `file` if it has none."""
    with zipfile.ZipFile(file) as archive:
        names = dict.fromkeys(archive.namelist())
        styles = {n: archive.read(n) for n in names if n.lower().endswith("xl/styles.xml")}
        rewritten = {name: _replace_clock_formats(xml) for name, xml in styles.items()}
        if rewritten == styles:
            return file
        with zipfile.ZipFile(output_path := output_directory / "workbook", "w") as output:
            for name in names:
                with archive.open(name) as source, output.open(name, "w", force_zip64=True) as copy:
                    if name in rewritten:
                        copy.write(rewritten[name])
                    else:
                        shutil.copyfileobj(source, copy)
    return output_path


def read_epoch(file: Path) -> datetime:
    """Return the date of serial number 0, which is valid for dates from March 1900."""
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith("workbook.xml")]
        is_1904 = _DATE_1904.search(archive.read(names[0]))
    return datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)


def _replace_clock_formats(styles: bytes) -> bytes:
    clock_ids = set(_CLOCK_FORMAT_IDS)
    for element in _NUMBER_FORMAT.findall(styles):
        attributes = {key: value for key, _, value in _ATTRIBUTE.findall(element)}
        code = _LITERAL.sub(b"", attributes.get(b"formatCode", b"")).lower()
        format_id = attributes.get(b"numFmtId", b"")
        if re.search(rb"[hs]", code) and not re.search(rb"[dy]|mmm", code):
            clock_ids.add(format_id)
        else:
            clock_ids.discard(format_id)
    return _STYLE_FORMAT_ID.sub(
        lambda match: match[1] + (_ELAPSED_FORMAT_ID if match[2] in clock_ids else match[2]), styles
    )
