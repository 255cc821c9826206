"""Stock dspy.GEPA and dspy.MIPROv2, at `auto="light"`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import dspy
from dspy.utils.callback import BaseCallback

from experiments.optimizers.contest import Contest, Judge, Models, Row, Trail
from experiments.optimizers.gepa_watcher import GepaWatcher

_ADVISED_VALSET = 35


def gepa(contest: Contest, models: Models, trail: Trail) -> None:
    """With the rationales as feedback."""
    program, reflector = _stock_program(contest, models)
    search_with_gepa(contest, program, trail, reflection_lm=reflector)


def gepa_with_small_valset(contest: Contest, models: Models, trail: Trail) -> None:
    """The same, with the smaller validation set that its log advises."""
    gepa(with_small_valset(contest), models, trail)


def mipro(contest: Contest, models: Models, trail: Trail) -> None:
    """With instructions and demos; the rationales are the demos' reasons."""
    program, reflector = _stock_program(contest, models)
    search_with_mipro(contest, program, trail, prompt_model=reflector, task_model=program.lm)


def with_small_valset(contest: Contest) -> Contest:
    """The validation items past the 35th move to train, and both labels keep their share."""
    validation, kept = contest.split("validation"), set()
    for passed in (True, False):
        side = [row.id for row in validation if row.passed == passed]
        kept.update(side[: round(_ADVISED_VALSET * len(side) / len(validation))])
    moved = {row.id for row in validation} - kept
    rows = [replace(row, split="train") if row.id in moved else row for row in contest.rows]
    return replace(contest, rows=rows)


def search_with_gepa(contest: Contest, program: Any, trail: Trail, **options: Any) -> None:
    """Tune any program that predicts a `label`."""
    score = _balanced_score(contest)

    def metric(gold: Any, prediction: Any, *_: Any) -> Any:
        verdict = "Correct" if prediction.label == gold.label else "Wrong"
        why = f" Their reason: {gold.reason}" if gold.get("reason") else ""
        feedback = f"{verdict}: people labelled it {gold.label}.{why}"
        return dspy.Prediction(score=score(gold, prediction), feedback=feedback)

    def judge_with(instructions: str) -> Judge:
        candidate = program.deepcopy()
        [predictor] = candidate.predictors()
        predictor.signature = predictor.signature.with_instructions(instructions)
        return as_judge(contest, candidate)

    watching = {"callbacks": [GepaWatcher(trail, judge_with)]}
    optimizer = dspy.GEPA(metric, auto="light", seed=contest.seed, gepa_kwargs=watching, **options)
    with trail.timing():
        optimizer.compile(program, **_sets(contest))


def search_with_mipro(
    contest: Contest, program: Any, trail: Trail, *, read_source: bool = True, **options: Any
) -> None:
    """Tune any program that predicts a `label`."""
    score = _balanced_score(contest)

    def metric(gold: Any, prediction: Any, trace: Any = None) -> float:
        # With a trace, it is choosing demos, and takes any score above zero as right.
        return score(gold, prediction) if trace is None else gold.label == prediction.label

    optimizer = dspy.MIPROv2(metric, auto="light", seed=contest.seed, **options)
    with dspy.context(callbacks=[_MiproWatcher(contest, trail)]), trail.timing():
        optimizer.compile(program, **_sets(contest), program_aware_proposer=read_source)


class _MiproWatcher(BaseCallback):
    """Notes each new best among the full evaluations, of which the first is the start's."""

    def __init__(self, contest: Contest, trail: Trail) -> None:
        self._contest, self._trail = contest, trail
        self._full_size, self._best = 0, -1.0

    def on_evaluate_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        self._program = inputs["program"].deepcopy()
        instructions = self._program.predictors()[0].signature.instructions
        self._trail.tried.update({instructions} - {self._contest.rubric})

    def on_evaluate_end(self, call_id: str, outputs: Any, exception: Any = None) -> None:
        if outputs is None:
            return
        self._full_size = self._full_size or len(outputs.results)
        if len(outputs.results) == self._full_size and outputs.score > self._best:
            self._best = outputs.score
            self._trail.improved(as_judge(self._contest, self._program))


def _stock_program(contest: Contest, models: Models) -> tuple[Any, Any]:
    """The judge that a DSPy user would write, and a model to reflect with."""
    dspy.configure(num_threads=contest.concurrency)
    # The cache is on as usual, but empty.
    dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=True)
    fields: dict[str, Any] = {name: (str, dspy.InputField()) for name in contest.fields}
    fields["reason"] = str, dspy.OutputField()
    fields["label"] = Literal[contest.labels], dspy.OutputField()
    program = dspy.Predict(dspy.Signature(fields, contest.rubric))
    server = {"model_type": "chat", "api_base": models.url, "api_key": "unused"}
    program.set_lm(dspy.LM(f"openai/{models.judge}", temperature=models.temperature, **server))
    return program, dspy.LM(f"openai/{models.reflector}", temperature=1.0, **server)


def _sets(contest: Contest) -> dict[str, list[Any]]:
    def example(row: Row) -> Any:
        reason = {"reason": row.rationale} if row.rationale else {}
        labelled = dspy.Example(**row.fields, **reason, label=contest.label(row.passed))
        return labelled.with_inputs(*row.fields)

    return {
        "trainset": list(map(example, contest.split("train"))),
        "valset": list(map(example, contest.split("validation"))),
    }


def _balanced_score(contest: Contest) -> Callable[[Any, Any], float]:
    """1 if right. A miss costs less on the commoner label, so means rank as balanced accuracy."""
    sizes = Counter(contest.label(row.passed) for row in contest.split("validation"))
    return lambda gold, prediction: (
        1 - (prediction.label != gold.label) * min(sizes.values()) / sizes[gold.label]
    )


def as_judge(contest: Contest, program: Any) -> Judge:
    """The program, ready to be scored with no cache to hide what a verdict costs."""

    def judge(rows: Sequence[Row]) -> list[bool | None]:
        dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=False)
        examples = [dspy.Example(**row.fields).with_inputs(*row.fields) for row in rows]
        predictions = program.batch(examples, max_errors=len(rows) + 1)
        meanings = dict(zip(contest.labels, (True, False), strict=True))
        return [meanings.get(getattr(one, "label", "")) for one in predictions]

    return judge
