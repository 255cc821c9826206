"""Reading a folder of numbered requests and results files, in OpenAI's Batch format."""

import json
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rubric_opt.core.errors import InputError
from rubric_opt.models.wire import Dialect

_FILE_NAME = re.compile(r"(\d+)\.(requests|results)\.jsonl")
# A line's id has a format version, the request's key and the dialect that it was written in.
_ID = re.compile(r"r1-([0-9a-f]{32})-(\d+(?:-\d+){4})")


def line_id(key: str, dialect: Dialect) -> str:
    """The `custom_id` of a request."""
    return "-".join(["r1", key, *(str(int(part)) for part in dialect)])


class Place(NamedTuple):
    """Where a result is."""

    file: Path
    offset: int

    def read(self) -> tuple[Dialect, int, Any]:
        """The dialect that the request was written in, and the status and body of its result."""
        with self.file.open("rb") as lines:
            lines.seek(self.offset)
            line = json.loads(lines.readline())
        return Dialect(*map(int, line["custom_id"].split("-")[2:])), *_response(line)


class BatchFolder:
    """The index of a batch folder: which requests are out, and where each result is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: dict[str, list[Place]] = {}
        self.awaited: dict[str, Path] = {}
        self.has_replies = False
        self._indexed: list[tuple[Path, int, int]] = []
        self._lock = threading.Lock()

    def files(self) -> list[tuple[int, Path]]:
        """Requests and results files, by number."""
        names = ((_FILE_NAME.fullmatch(file.name), file) for file in self.path.glob("*.jsonl"))
        return sorted((int(name[1]), file) for name, file in names if name)

    def refresh(self) -> None:
        """Read the folder again if it has changed."""
        with self._lock:
            state = [(f, f.stat().st_size, f.stat().st_mtime_ns) for _, f in self.files()]
            if state == self._indexed:
                return
            results: dict[str, list[Place]] = {}
            awaited: dict[str, Path] = {}
            for file, _, _ in state:
                if file == results_of(file):
                    for key, offset, line in _lines(file):
                        results.setdefault(key, []).append(Place(file, offset))
                        self.has_replies |= _response(line)[0] == 200
                elif not results_of(file).exists():
                    awaited |= {key: file for key, _, _ in _lines(file)}
            self.results, self.awaited, self._indexed = results, awaited, state


def results_of(file: Path) -> Path:
    """The results file that answers a requests file."""
    return file.with_name(file.name.replace("requests", "results"))


def _lines(file: Path) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Our lines. A damaged one counts as missing, but a file of nothing else is a mistake."""
    offset, found, content = 0, False, False
    holds_results = file == results_of(file)
    with file.open("rb") as lines:
        for text in lines:
            content = content or bool(text.strip())
            try:
                line = json.loads(text)
                name = _ID.fullmatch(line["custom_id"])
            except (ValueError, LookupError, TypeError):
                name = None
            # A request has a body, and a result does not.
            if name and ("body" in line) != holds_results:
                found = True
                yield name[1], offset, line
            offset += len(text)
    if content and not found:
        raise InputError(f"{file} is not this batch's output; replace or delete it.")


def _response(line: dict[str, Any]) -> tuple[int, Any]:
    response = line.get("response")
    if not isinstance(response, dict):
        return 503, {"error": line.get("error") or "no response"}
    # vLLM puts an error beside the response, and OpenAI inside it.
    status = response.get("status_code")
    return status if isinstance(status, int) else 200, response.get("body") or line.get("error")
