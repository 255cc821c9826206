"""A judge as an MLflow model. Saved models name this module as their loader."""

import importlib.metadata
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import rubric_opt
from rubric_opt.core.criterion import Scale
from rubric_opt.core.errors import InputError
from rubric_opt.core.verdict import Verdict
from rubric_opt.data.files import read_text
from rubric_opt.releases.stored import to_json
from rubric_opt.serving.exported import ExportedJudge

_JUDGE_FILE = "judge.json"
# MLflow's Spark UDF turns a null boolean into false and a null string into "None". So the
# verdict is a word, which keeps an error apart from a fail, and only numbers are ever null.
_VERDICTS = {True: "pass", False: "fail", None: "error"}
_OUTPUTS = {"verdict": "string", "score": "double", "reason": "string", "error": "string"}


class JudgeModel:
    """Rows of the judged fields in, one verdict for each out."""

    def __init__(self, exported: ExportedJudge) -> None:
        self._judge = exported.judge()

    def predict(self, rows: Any, params: object = None) -> Any:
        """A frame of verdicts with the index of `rows`. An outage raises."""
        import pandas as pd

        scale = self._judge.spec.task.scale
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        verdicts = [_row(verdict, scale) for verdict in self._judge.many(records)]
        # As objects, a missing score is served as null; NaN is not JSON.
        return pd.DataFrame(verdicts, rows.index, list(_outputs(scale)), dtype=object)


def save_model(exported: ExportedJudge, folder: Path) -> None:
    """Write the model into an empty folder, with the code that sends its messages."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    spec = exported.spec
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # MLflow asks for an example, which it would send to the model.
        warnings.filterwarnings("ignore", ".*input example was not provided")
        judge_file, code = Path(scratch, _JUDGE_FILE), Path(scratch, "rubric_opt")
        judge_file.write_text(to_json(exported.model_dump(mode="json")), encoding="utf-8")
        unneeded = shutil.ignore_patterns("__pycache__", "_bundled")
        shutil.copytree(Path(rubric_opt.__file__).parent, code, ignore=unneeded)
        pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(judge_file),
            code_paths=[str(code)],
            pip_requirements=_requirements(embedded=spec.endpoint.embedded),
            # Otherwise MLflow copies in the uv.lock of the current folder, index URLs and all.
            uv_project_path=scratch,
            signature=ModelSignature(
                Schema([ColSpec("string", name) for name in spec.task.fields]),
                Schema([ColSpec(kind, name) for name, kind in _outputs(spec.task.scale).items()]),
            ),
            metadata={"criterion": spec.criterion, "identity": spec.identity}
            | exported.model_dump(include={"version", "signed"}),
        )


def read_model(folder: Path) -> ExportedJudge:
    """The judge in a saved model."""
    path = folder / "data" / _JUDGE_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no judge; write one with `rubric-opt export mlflow`.")
    return ExportedJudge.parse(read_text(path), path)


def _load_pyfunc(path: str) -> JudgeModel:
    """What `mlflow.pyfunc.load_model` calls."""
    return JudgeModel(ExportedJudge.parse(read_text(Path(path)), path))


def _outputs(scale: Scale | None) -> dict[str, str]:
    return _OUTPUTS | {"grade": "double"} if scale else _OUTPUTS


def _row(verdict: Verdict, scale: Scale | None) -> list[object]:
    score = verdict.score
    row: list[object] = [_VERDICTS[verdict.passed], score, verdict.reason, verdict.error or ""]
    return [*row, None if score is None else round(scale.to_grade(score), 2)] if scale else row


def _requirements(*, embedded: bool) -> list[str]:
    wanted = ("", "extra == 'local'") if embedded else ("",)
    declared = (line.partition(";") for line in importlib.metadata.requires("rubric-opt") or ())
    return [name for name, _, marker in declared if marker.strip() in wanted]
