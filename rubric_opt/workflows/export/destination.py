"""Putting an export in place without destroying anything that it did not write."""

import hashlib
import json
from pathlib import Path

from rubric_opt.core.errors import InputError
from rubric_opt.data.files import read_text, staged, write_atomically
from rubric_opt.releases.stored import FORMAT, parse_object


def deliver(built: Path, folder: Path, name: str) -> None:
    """Copy the built files into the folder, in place of the last export of that name.

    A manifest beside them holds their checksums, which tells our files from edited or foreign ones.
    """
    manifest = folder / f".{name}.rubric-opt.json"
    stored = parse_object(read_text(manifest), manifest) if manifest.exists() else {}
    ours: dict[str, list[str]] = stored.get("files", {})
    new = {
        path.relative_to(built).as_posix(): _checksum(path)
        for path in sorted(built.rglob("*"))
        if path.is_file()
    }
    replaceable = {
        file: checksum
        for file, known in ours.items()
        if _is_inside(folder / file, folder) and (checksum := _checksum(folder / file)) in known
    }
    for file in new.keys() - replaceable.keys():
        if (path := folder / file).exists() or not _is_inside(path, folder):
            why = "was changed after it was exported" if file in ours else "is not from an export"
            raise InputError(f"{path} {why}; move it away, or choose another --out.")

    # Both generations are listed meanwhile, so that an interrupted export can be run again.
    _record(manifest, new, replaceable)
    for file in new:
        with staged(folder / file) as draft:
            draft.write_bytes((built / file).read_bytes())
    for file in replaceable.keys() - new.keys():
        (folder / file).unlink()
    _record(manifest, new)


def _is_inside(path: Path, folder: Path) -> bool:
    """False where a link leads elsewhere."""
    return path.resolve().is_relative_to(folder.resolve()) and not path.is_symlink()


def _checksum(path: Path) -> str:
    # Git may change line endings, and that is no edit.
    content = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else None
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _record(manifest: Path, *generations: dict[str, str]) -> None:
    files: dict[str, list[str]] = {}
    for generation in generations:
        for file, checksum in generation.items():
            files.setdefault(file, []).append(checksum)
    write_atomically(manifest, json.dumps({"format": FORMAT, "files": files}, indent=2) + "\n")
