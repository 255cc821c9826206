"""What raters are told. They get the author's own words, never the rules that tuning learned."""

from rubric_opt.core.criterion import Task

PAIR_GUIDANCE = (
    "A person and the judge both failed each output. Under `same`, write yes if the judge's "
    "reason names the same defect as the person's, and no if it names another. Compare the "
    "defects, not the words."
)


def rating_guidance(task: Task, author_text: str | None) -> str:
    """The rubric, if there is one yet, and how to fill in the sheet."""
    if scale := task.scale:
        label = f"a grade from {scale.low} (worst) to {scale.high} (best)"
        fail = f"grade under {task.label_name(0.5)}"
    else:
        label, fail = " or ".join(task.labels), f'"{task.labels[1]}"'
    steps = (
        f"Work alone. Under `label`, give each row {label}. For every {fail}, say under "
        "`rationale` what is wrong, in one sentence. Leave the other columns as they are."
    )
    return "\n\n".join(filter(None, [author_text, steps]))
