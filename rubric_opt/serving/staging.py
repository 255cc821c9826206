"""Result files that appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rubric_opt.core.errors import InputError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A draft to stream into, which takes the path's place if the block succeeds."""
    path = path.resolve()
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
