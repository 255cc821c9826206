"""promptfoo's tests, and its results with the thumbs that people gave in its viewer."""

from pathlib import Path
from typing import Any

from rubric_opt.core.errors import InputError
from rubric_opt.core.record import digest
from rubric_opt.data.cells import Row, as_text, quoted
from rubric_opt.data.columns import names_for, plain_name
from rubric_opt.data.limits import read_whole

_FILE = "file://"


def records_in(document: dict[str, Any], where: str) -> list[object] | None:
    """The results or tests in one of promptfoo's documents; None if it is something else."""
    results = document.get("results")
    if isinstance(results, dict) and isinstance(results.get("results"), list):
        return list(results["results"])
    if "tests" not in document or not document.keys() & {"prompts", "providers", "defaultTest"}:
        return None
    tests = document["tests"] if isinstance(document["tests"], list) else [document["tests"]]
    if elsewhere := [test for test in tests if isinstance(test, str)]:
        raise InputError(f"{where} keeps its tests in {quoted(elsewhere[0])}; give that file.")
    shared = document.get("defaultTest") if isinstance(document.get("defaultTest"), dict) else {}
    return [
        test | {key: _part(shared, key) | _part(test, key) for key in ("vars", "metadata")}
        for test in tests
    ]


def flattened(row: Row, folder: Path) -> Row:
    """A test or a result as plain columns. Any other row is left as it is."""
    if "testCase" in row.values and "promptIdx" in row.values:
        return Row(_result(row.values), row.place)
    if isinstance(row.values.get("vars"), dict):
        texts = {
            name: _loaded(value, folder, row.place)
            for name, value in _part(row.values, "vars").items()
        }
        return Row(_test(row.values, texts), row.place)
    return row


def _test(test: dict[str, Any], variables: dict[str, Any]) -> dict[str, object]:
    rest = {k: v for k, v in test.items() if k not in ("vars", "metadata", "providerOutput")}
    fixed = {"output": test["providerOutput"]} if "providerOutput" in test else {}
    return rest | _part(test, "metadata") | variables | fixed


def _result(result: dict[str, Any]) -> dict[str, object]:
    variables = _part(result, "vars") or _part(result["testCase"], "vars")
    values = _part(result["testCase"], "metadata") | variables
    if "id" in values:  # The test's: its outputs from several prompts are different items.
        values["test_id"] = values.pop("id")
    output = values["output"] = _part(result, "response").get("output")
    prompt = _part(result, "prompt").get("raw")
    if prompt != output and not _has_column(values, "input"):
        values["input"] = prompt
    values.setdefault("group", f"test-{digest(as_text(variables))[:8]}")

    grading = _part(result, "gradingResult")
    # `success` mixes the graders' verdicts with people's, so only this entry can be trusted.
    thumbs = [
        part["pass"]
        for part in grading.get("componentResults") or ()
        if _part(part, "assertion").get("type") == "human"
    ]
    expected = values.pop("expected_label", values.get("label"))
    values["label"] = thumbs[-1] if thumbs else None if output is None else expected
    comment = (grading.get("comment") or "").removeprefix("!highlight").strip()
    values["rationale"] = comment or values.pop("critique", values.get("rationale"))
    return values


def _has_column(values: dict[str, Any], ours: str) -> bool:
    return any(plain_name(name) in names_for(ours) for name in values)


def _loaded(value: object, folder: Path, place: str) -> object:
    if not (isinstance(value, str) and value.startswith(_FILE)):
        return value
    path = (folder / value.removeprefix(_FILE)).resolve()
    # The text is sent to a model, so a test may not pull in files from elsewhere.
    inside = path.is_relative_to(folder.resolve()) and path.is_file()
    if not inside or path.suffix not in (".txt", ".md"):
        raise InputError(
            f"{place} refers to {quoted(value)}, which is not a .txt or .md file under the tests' "
            "folder; run `promptfoo eval -o results.json` and give that file instead."
        )
    return read_whole(path).strip()


def _part(record: Any, key: str) -> dict[str, Any]:
    return dict(record.get(key) or {})
