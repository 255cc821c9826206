"""A run's report: one HTML file that needs no script and no network."""

import difflib
import functools
from pathlib import Path

import jinja2

from rubric_opt.core.run import RunRecord
from rubric_opt.core.wording import counted
from rubric_opt.data.files import write_atomically
from rubric_opt.releases import evidence
from rubric_opt.releases.runs import run_dir
from rubric_opt.releases.workspace import Workspace
from rubric_opt.tracking import charts


def write_report(workspace: Workspace, record: RunRecord, *, unseal: bool = False) -> Path:
    """Write the report into the run's folder. One that shows holdout items is a file apart."""
    path = run_dir(workspace, record.run_id) / f"report{'-with-holdout' * unseal}.html"
    write_atomically(path, render_report(record, unseal=unseal))
    return path


def render_report(record: RunRecord, *, unseal: bool = False) -> str:
    """The report's HTML. Holdout items appear only as totals, unless unsealed."""
    page = _template().render(
        run=record,
        say=evidence,
        counted=counted,
        charts=charts,
        diff=_whole_diff(record),
        holdout=evidence.holdout_changes(record) if unseal else None,
    )
    return page.encode(errors="replace").decode()  # Half an emoji has no UTF-8.


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rubric_opt.tracking"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html")


def _whole_diff(record: RunRecord) -> list[tuple[str, str, str]]:
    """Every line of both rubrics: `kept`, `removed` or `added`, its rule's id, and its text."""
    old, new = (
        [
            *(("", line) for line in spec.rubric.author_text.splitlines()),
            *((rule.id, rule.text) for rule in spec.rubric.rules),
        ]
        for spec in (record.baseline, record.tuned)
    )
    lines = []
    for action, i, j, k, m in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if action == "equal":
            lines += [("kept", *line) for line in old[i:j]]
        else:
            lines += [("removed", *line) for line in old[i:j]]
            lines += [("added", *line) for line in new[k:m]]
    return lines
