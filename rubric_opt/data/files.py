"""Writing files so that a crash or a second process never leaves half of one."""

import os
import shutil
import uuid
from pathlib import Path

from filelock import BaseFileLock, FileLock


def write_atomically(path: Path, text: str) -> None:
    """Replace the file with this UTF-8 text in one step, making its folder if needed."""
    path = path.resolve()  # Write through a link rather than over it.
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def locked(path: Path) -> BaseFileLock:
    """A lock on the path for a `with` block, across threads and processes. Not re-entrant."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))
