"""Setting up the roles for a job that scores one judge against labels."""

from collections.abc import Sequence

from rubric_opt.core.item import Item
from rubric_opt.data.reason_pairs import read_reason_pairs
from rubric_opt.models.client import Client
from rubric_opt.releases.judges import CurrentJudge
from rubric_opt.releases.workspace import Workspace
from rubric_opt.roles.assessor import Assessor
from rubric_opt.roles.meta_judge import meta_endpoint


def assessor_for(
    workspace: Workspace, judge: CurrentJudge, client: Client, items: Sequence[Item]
) -> tuple[Assessor, str | None]:
    """An assessor, with a Meta-Judge if the items allow; if not, a sentence on why."""
    meta, why_not = meta_endpoint(judge.options, judge.spec.task, items)
    pairs = read_reason_pairs(workspace.reason_pairs(judge.spec.criterion)) if meta else []
    return Assessor(client.ask, meta, pairs), why_not
