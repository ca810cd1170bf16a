"""Write files atomically, so that a failed write leaves the previous contents."""

import errno
import os
import shutil
import uuid
from pathlib import Path

from biasvar.utils.errors import InputError

_OUT_OF_SPACE_REMEDIES = {
    errno.ENOSPC: "Free some space on that disk, or write to another.",
    errno.EDQUOT: "Free some of your quota, or write to another disk.",
    errno.EFBIG: "Raise the limit on a file's size, or write to another disk.",
}


class WriteError(InputError):
    """A file could not be written. `is_out_of_space` distinguishes a full disk from a bad path."""

    def __init__(self, message: str, is_out_of_space: bool = False) -> None:
        super().__init__(message)
        self.is_out_of_space = is_out_of_space

    @classmethod
    def from_os_error(
        cls,
        destination: object,
        error: OSError,
        remedy: str = "Choose a directory that exists and can be written.",
    ) -> WriteError:
        """Wrap `error`. `remedy` is used unless the cause is lack of space or a long file name."""
        if error.errno == errno.ENAMETOOLONG:
            remedy = "Choose a shorter name."
        remedy = _OUT_OF_SPACE_REMEDIES.get(error.errno or 0, remedy)
        message = f"Cannot write {destination}: {error.strerror or error}. {remedy}"
        return cls(message, error.errno in _OUT_OF_SPACE_REMEDIES)


def check_writable(path: Path) -> None:
    """Raise `WriteError` unless `path` is writable and a file can be created beside it."""
    try:
        if path.is_dir():
            raise WriteError(f"Cannot write {path}: it is a directory. Give a file name.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise WriteError(
                f"Cannot write {path}: it is not a writable file. Choose another path."
            )
        temporary_path = _make_temporary_path(path.resolve())
        temporary_path.touch()
        temporary_path.unlink()
    except OSError as error:
        raise WriteError.from_os_error(path, error) from error


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()
    temporary_path = _make_temporary_path(target)
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise WriteError.from_os_error(path, error) from error
    finally:
        if os.path.lexists(temporary_path):
            temporary_path.unlink()


def _make_temporary_path(path: Path) -> Path:
    return path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex[:8]}")
