"""A text file and its encoding, which is determined once for the whole file."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import chardet

from biasvar.io.context import ReadContext
from biasvar.io.messages import quote_value
from biasvar.utils.errors import InputError
from biasvar.utils.option_syntax import format_option

# Given all encodings to choose from, chardet misreads mostly numeric cp1252.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# Small enough for the CPU cache.
BLOCK_SIZE = 2**18
MAX_LINE_LENGTH = 2**20
END_OF_FILE = "\x1a"  # as written by DOS programs
_NON_ASCII_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f][A-Za-z\x80-\U0010ffff]{0,20}")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_ENCODING_HINT = f"name its encoding, as in {format_option('encoding', 'cp1250')}"


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError, ValueError:
            raise InputError(
                f"The encoding {self.encoding!r} is unknown: {_ENCODING_HINT}."
            ) from None

    @classmethod
    def from_path(cls, path: Path, encoding: str | None) -> Self:
        """Use `encoding`, or detect it if it is None."""
        return cls(path, _detect_encoding(path) if encoding is None else encoding)

    @property
    def is_utf8(self) -> bool:
        """Whether the bytes are UTF-8, and so can be parsed and scanned without decoding."""
        return codecs.lookup(self.encoding).name in ("ascii", "utf-8", "utf-8-sig")

    def read_text(self) -> str:
        """Return the contents, without a byte order mark or an end-of-file character."""
        try:
            text = self.path.read_bytes().decode(self.encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"The file is not valid {self.encoding} ({error}): {_ENCODING_HINT}."
            ) from None
        return text.rstrip(f"\r\n{END_OF_FILE}") if END_OF_FILE in text[-3:] else text

    def iter_blocks(self, size: int = BLOCK_SIZE) -> Iterator[str]:
        """Yield blocks of `size` characters, each extended to the end of its last line."""
        with self.path.open(encoding=self.encoding, newline="\n") as stream:
            while block := stream.read(size):
                yield block + stream.readline(MAX_LINE_LENGTH)

    def iter_utf8_blocks(self) -> Iterator[bytes]:
        """Yield the contents as UTF-8, in blocks that end where a line does."""
        if not self.is_utf8:
            yield from map(str.encode, self.iter_blocks())
            return
        with self.path.open("rb") as stream:
            while block := stream.read(BLOCK_SIZE):
                yield block + stream.readline(MAX_LINE_LENGTH)


def _detect_encoding(path: Path) -> str:
    # Later ASCII blocks cannot affect the result, and would nearly double the time of a read.
    with path.open("rb") as stream:
        blocks = iter(partial(stream.read, BLOCK_SIZE), b"")
        data = b"".join([next(blocks, b""), *(block for block in blocks if not block.isascii())])
    detection = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) + 1)
    if detection["encoding"] is None:
        raise InputError(
            "The file is not text, xlsx or Parquet. Unpack it if it is compressed, "
            f"save it as CSV, or {_ENCODING_HINT}."
        )
    return detection["encoding"]


def add_encoding_note(file: TextFile, names: Iterable[str], context: ReadContext) -> None:
    """Show a decoded word if cp1252 was assumed, because any single-byte encoding resembles it."""
    if context.encoding or codecs.lookup(file.encoding).name != "cp1252":
        return
    header_word = _find_non_ascii_word([" ".join(names)])
    if not (word := header_word or _find_non_ascii_word(file.iter_blocks())):
        return
    description = "The file is not UTF-8, so it was read as cp1252"
    hint = f"name the encoding, as in {format_option('encoding', 'cp1251')}."
    context.encoding_hint = (
        f"{description}, which gives {quote_value(word)}. If that is garbled, {hint}"
    )
    if header_word:
        context.add_note("encoding", context.encoding_hint)
    else:
        context.add_note("encoding", f"{description}. If its text is garbled, {hint}", example=word)


def _find_non_ascii_word(texts: Iterable[str]) -> str:
    for text in texts:
        first = not text.isascii() and _NON_ASCII.search(text)
        if first and (word := _NON_ASCII_WORD.search(text, max(first.start() - 20, 0))):
            return word[0]
    return ""
