"""Reading small files, and writing so that a crash or a second process never leaves half of one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock

from rubric_opt.core.errors import InputError


def read_text(path: Path) -> str:
    """The text of a small file: settings, a rubric, or a record of ours."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it again in that encoding.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the path's place in one step if the block succeeds."""
    path = path.resolve()  # Write through a link rather than over it.
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file; name a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    """Replace the file with this UTF-8 text in one step, making its folder if needed."""
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def locked(path: Path) -> BaseFileLock:
    """A lock on the path for a `with` block, across threads and processes. Not re-entrant."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))
