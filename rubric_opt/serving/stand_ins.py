"""A criterion's rubric on another model: the strong tier, and the members of a panel."""

from pydantic import ValidationError

from rubric_opt.core.endpoint import ModelOptions
from rubric_opt.core.errors import InputError
from rubric_opt.core.record import first_problem
from rubric_opt.core.rubric import Rubric
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.releases.judges import CurrentJudge
from rubric_opt.serving.records import Origin


def stand_in(judge: CurrentJudge, model: str, url: str | None, key_variable: str) -> JudgeSpec:
    """The judge on that model. A server of its own gets a key of its own, never the judge's."""
    try:
        options = ModelOptions(model=model, base_url=url or judge.options.base_url)
    except ValidationError as error:
        raise InputError(f"A model cannot be used: {first_problem(error)}.") from None
    own, endpoint = judge.spec.endpoint, options.endpoint()
    if endpoint.model == own.model:
        endpoint = own.model_copy(update={"base_url": endpoint.base_url})
    if url and options.base_url != judge.options.base_url:
        endpoint = endpoint.model_copy(update={"key_variable": key_variable})
    rubric = judge.spec.rubric
    if endpoint.embedded != own.embedded:
        # A mark fitted to the probabilities of words says nothing about written scores.
        rubric = rubric.with_mark(Rubric.model_fields["pass_mark"].default)
    return judge.spec.model_copy(update={"endpoint": endpoint, "rubric": rubric})


def origin_of(judge: CurrentJudge, identity: str | None = None) -> Origin:
    """What to record of the judge, or of a stand-in with this identity."""
    identity, version = identity or judge.spec.identity, judge.version
    if version is None:
        return Origin(None, identity)
    return Origin(version.number, identity, signed=identity == version.spec.identity)
