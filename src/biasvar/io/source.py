"""Resolution of a path, a pipe or standard input to a regular local file."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

from biasvar.utils import limits
from biasvar.utils.errors import InputError

BLOCK_BYTES = 2**20


def resolve_local_file(path: str | os.PathLike[str], temp_directory: Path) -> Path:
    """Return a file that can be read more than once, copying a stream into `temp_directory`.

    The result is an absolute path, so that no library can interpret it as a URL.
    """
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f'Give the path of a file, or "-" for standard input, not {path!r:.60}.')
    # Path.expanduser raises on names such as "~$a.xlsx".
    file = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
    if path != "-":
        if file.is_dir():
            raise InputError(f"{path} is a directory. Give the path of a file in it.")
        if not file.exists():
            raise InputError(f"There is no file {path}. Check the name and the current directory.")
        limits.FILE_BYTES.check(file.stat().st_size)
        is_device = file.parts[1] == "dev"
        if file.is_file() and not is_device:
            return file
    copy_path = temp_directory / "table"
    source = nullcontext(sys.stdin.buffer) if path == "-" else file.open("rb")
    with source as stream, copy_path.open("wb") as output:
        while block := stream.read(BLOCK_BYTES):
            limits.FILE_BYTES.check(output.tell() + len(block))
            output.write(block)
    return copy_path
