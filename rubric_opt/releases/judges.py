"""Which judge answers for a criterion right now."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rubric_opt.core.criterion import Criterion
from rubric_opt.core.endpoint import ModelOptions
from rubric_opt.core.spec import JudgeSpec
from rubric_opt.releases.log import Version, live_version
from rubric_opt.releases.settings import SAMPLING, as_settings, merged_options
from rubric_opt.releases.workspace import Program, Workspace


@dataclass(frozen=True)
class CurrentJudge:
    """The live rubric, else the author's, on the model that the settings name."""

    program: Program
    options: ModelOptions
    version: Version | None
    spec: JudgeSpec
    notes: tuple[str, ...]
    """Plain sentences for the user: above all, any way in which this is not the signed judge."""

    @property
    def number(self) -> int | None:
        """The live version's; None for the author's rubric."""
        return self.version.number if self.version else None

    @property
    def criterion(self) -> Criterion:
        """The criterion's settings, in which the signed task outranks any edit made since."""
        return self.program.criterion.model_copy(update=dict(self.spec.task))

    @property
    def signed(self) -> bool:
        """Whether this is exactly the judge that a person signed off."""
        return self.version is not None and self.spec.identity == self.version.spec.identity


def current_judge(workspace: Workspace, name: str, models: Mapping[str, Any]) -> CurrentJudge:
    """The criterion's judge under these model settings, in which None means unset."""
    program = workspace.program(name)
    version = live_version(workspace, name)
    signed = version.spec if version else None
    options, setting_notes = merged_options(
        program.criterion.models, signed.endpoint if signed else None, models
    )
    spec = JudgeSpec(
        criterion=name,
        task=signed.task if signed else program.criterion.task,
        rubric=signed.rubric if signed else program.rubric,
        endpoint=options.endpoint(),
    )
    notes = [f"This workspace has no {name!r}, so the bundled criterion is used."] * program.bundled
    if version:
        notes += [*_departures(spec, version), *_edits_not_in_force(program, spec, version)]
    else:
        notes.append(f"No version of {name!r} is live; the author's rubric stands in, unsigned.")
    return CurrentJudge(program, options, version, spec, (*notes, *setting_notes))


def _departures(spec: JudgeSpec, version: Version) -> Iterator[str]:
    was, now = version.spec.endpoint, spec.endpoint
    signed = f"Version {version.number} was signed"
    if was.model != now.model:
        yield f"{signed} with {was.model}, not {now.model}, so this judge is unsigned."
    elif changed := [name for name in SAMPLING if getattr(was, name) != getattr(now, name)]:
        yield f"{signed} with another {' and '.join(changed)}, so this judge is unsigned."
    if version.spec.template != spec.template:
        yield (
            f"{signed} with prompt template {version.spec.template} and this rubric-opt sends "
            f"template {spec.template}, so this judge is unsigned; tune and promote it again."
        )


def _edits_not_in_force(program: Program, spec: JudgeSpec, version: Version) -> Iterator[str]:
    if program.rubric.text != version.author_text or program.criterion.task != spec.task:
        yield (
            f"rubric.md or criterion.toml changed after version {version.number} was signed, and "
            "the signed rubric stays in force; tune and promote to put the change live."
        )
    written, signed = program.criterion.models, as_settings(version.spec.endpoint)
    outranked = [
        name
        for name, value in as_settings(spec.endpoint).items()
        if value == signed[name] and getattr(written, name) not in (None, value)
    ]
    if outranked and not spec.endpoint.embedded:
        yield f"Version {version.number} overrides criterion.toml's {', '.join(outranked)}."
