"""What a panel leaves behind: labels where it agreed, and a sheet for people where it did not."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rubric_opt.core.spec import JudgeSpec
from rubric_opt.data.sheets import write_sheet
from rubric_opt.serving.bulk import Bulk, row_key
from rubric_opt.serving.results import write_rows


@dataclass(frozen=True)
class Handover:
    """Where one criterion's two files go."""

    criterion: str
    labels: Path
    sheet: Path

    def write(self, bulk: Bulk, spec: JudgeSpec) -> None:
        """Write both. The sheet shows no votes, so that they cannot sway the raters."""
        task = spec.task
        shown = [*task.fields, *(["group"] if "group" in bulk.entries.columns else [])]

        def item(row: dict[str, Any]) -> dict[str, object]:
            return {"id": row["id"]} | {name: row.get(row_key(name)) for name in shown}

        labels = (
            item(row)
            | {
                "label": str(round(row["grade"])) if task.scale else task.labels[not row["pass"]],
                "rationale": None if row["pass"] else row["reason"],
                "rater": "panel",
                "model_labelled": True,
            }
            for row in self._voted(bulk)
            if row["pass"] is not None
        )
        columns = dict.fromkeys(["id", *shown, "label", "rationale", "rater", "model_labelled"])
        write_rows(self.labels, list(columns), labels)
        blanks = dict.fromkeys(["label", "rationale", "rater"])
        write_sheet(
            self.sheet,
            (item(row) | blanks for row in self._voted(bulk) if row["pass"] is None),
            choices={"label": task.label_choices},
            guidance="Label each row by this rubric, and give the reason for each fail.\n\n"
            + spec.rubric.text,
        )

    def _voted(self, bulk: Bulk) -> Iterator[dict[str, Any]]:
        own = (self.criterion, "panel")
        return (row for row in bulk.rows() if (row["criterion"], row["tier"]) == own)
