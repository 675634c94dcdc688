"""Writing a file whole or not at all, and naming the file when reading it fails."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` once the block has ended without error.

    A full disk, an exception or a crash leaves an older file as it was. Links are followed, and
    the older file's permissions are kept.
    """
    given = Path(path)
    try:
        if given.exists() and not given.is_file():
            # A pipe or a device has no content to keep, and must not be replaced.
            with given.open("wb") as file:
                yield file
            return
        target = given.resolve()
        if target.exists():
            # Replacing a file needs only permission to write to its folder. So check here that the
            # file itself is not read-only.
            target.open("ab").close()
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            with partial.open("xb") as file:
                with suppress(OSError):
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None:
            raise
        raise os_error(error.errno, path) from None


def os_error(code: int, path: str | os.PathLike[str]) -> OSError:
    """Return the error that the system would raise. Its class follows from the `errno` code."""
    return OSError(code, os.strerror(code), os.fspath(path))


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write `text` as UTF-8, whole or not at all."""
    with atomic_write(path) as file:
        file.write(text.encode())


@contextmanager
def decoding(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """Turn any error in decoding the file `path` into a one-line error that names the file.

    Decoders raise all kinds of exceptions on damaged bytes. `kind` says what the file should be.
    """
    try:
        yield
    except ImportError:
        raise
    except MemoryError as error:
        raise MemoryError(f"{path} is too large, or is damaged: {error}") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"{path} is not {kind}, or is damaged: {cause}") from None
