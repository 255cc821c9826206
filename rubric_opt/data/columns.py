"""Which column of a file holds what."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from rubric_opt.core.criterion import HIDDEN_FIELDS, Criterion
from rubric_opt.core.errors import InputError

RATING_COLUMNS = ("label", "rationale", "rater", "group", "split", "model_labelled")

# For each of our names: what it is usually called, then what it may be called failing those.
_ALIASES = {
    "id": ("item_id example_id sample_id", "uid uuid"),
    "input": ("question prompt query user_input user_message inputs", "request instruction"),
    "output": (
        "answer response completion reply outputs model_output model_response model_answer "
        "actual_output generated_answer",
        "generation prediction text",
    ),
    "reference": ("reference_answer expected_output expected_answer", "ground_truth expected gold"),
    "context": ("contexts retrieved_context retrieved_contexts", "document documents passage"),
    "label": (
        "labels human_label expected_label metadata_expected_label gold_label human_rating "
        "human_score pass_fail",
        "verdict judgment judgement rating grade score pass passed result",
    ),
    "rationale": (
        "critique comment comments reason reasons human_reason justification",
        "explanation feedback reasoning note notes why",
    ),
    "rater": ("annotator annotator_id rater_id labeler labeller", "reviewer grader rated_by"),
    "group": ("group_id", "conversation_id session_id thread_id"),
    "split": ("metadata_split", ""),
    "model_labelled": ("model_labeled", ""),
}
_KEYS = ("id", "group", "rater")
_JUDGES_OWN = frozenset({"criterion", "pass", "score", "reason"})
_HOW_TO_MAP = "`init --column {0}=COLUMN`, or under [columns] in criterion.toml"


def plain_name(column: str) -> str:
    """A column's name without case, spacing or punctuation, so `Human Label` is `human_label`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", column).casefold()).strip("_")


def names_for(ours: str) -> list[str]:
    """Our name for a column, and the others that are recognised as it."""
    return [plain_name(ours), *" ".join(_ALIASES.get(ours, ())).split()]


def label_columns(criterion: Criterion) -> list[str]:
    """Our names for all that a label file may hold."""
    return list(dict.fromkeys(["id", *criterion.fields, *RATING_COLUMNS]))


def header_names(criterion: Criterion | None = None) -> set[str]:
    """The names by which a header row is told from a title above it."""
    own = [*criterion.fields, *criterion.columns.values()] if criterion else []
    names = {name for ours in _ALIASES for name in names_for(ours)} - {"pass", "passed"}
    return (names | set(map(plain_name, own))) - {""}


def recognise(
    columns: Collection[str], criterion: Criterion, wanted: Sequence[str], where: str
) -> dict[str, str]:
    """For each wanted name, the column that holds it: mapped, else so named, else a usual name."""
    found = {
        ours: matches[0]
        for ours, theirs in criterion.columns.items()
        if theirs and (matches := _named(columns, theirs))
    }
    for ours in wanted:
        if ours not in found and (matches := _named(_free(columns, found, ours), ours)):
            found[ours] = _only(matches, ours, where)
    # In a file of verdicts, `pass` and `reason` are the judge's, not a person's.
    verdicts = _JUDGES_OWN if set(columns) >= _JUDGES_OWN else ()
    for ours in wanted:
        if ours in found or criterion.columns.get(ours) == "":
            continue
        free = [column for column in _free(columns, found, ours) if column not in verdicts]
        for aliases in _ALIASES.get(ours, ()):
            if matches := [column for column in free if plain_name(column) in aliases.split()]:
                # Logs hold several kinds of id, and any of them will do.
                found[ours] = min(matches) if ours in _KEYS else _only(matches, ours, where)
                break
    _keep_answers_hidden(found, criterion, where)
    return {ours: found[ours] for ours in wanted if ours in found}


def require(found: Collection[str], needed: Iterable[str], seen: Iterable[str], where: str) -> None:
    """Refuse a file that lacks a needed column. Only `input` may be left out."""
    names = list(needed)
    for ours in names:
        if ours not in found and (ours != "input" or set(names) <= {"input", "label"}):
            raise InputError(
                f"{where} has no {ours!r} column; it has {listed(seen)}. "
                f"Rename one, or map it with {_HOW_TO_MAP.format(ours)}."
            )


def listed(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    shown = [repr(name[:40]) for name in names]
    more = f" and {len(shown) - 12} more" if len(shown) > 12 else ""
    return ", ".join(shown[:12]) + more or "none"


def _free(columns: Iterable[str], found: dict[str, str], ours: str) -> list[str]:
    # Grouping by the question must not take the question away from the judge.
    taken = {column for name, column in found.items() if name not in _KEYS or ours in _KEYS}
    return [column for column in columns if column not in taken]


def _named(columns: Collection[str], name: str) -> list[str]:
    if name in columns:
        return [name]
    return [column for column in columns if plain_name(column) == (plain_name(name) or name)]


def _only(matches: list[str], ours: str, where: str) -> str:
    if len(matches) > 1:
        raise InputError(
            f"{where} has several columns that could be the {ours}: {listed(matches)}. "
            f"Choose one with {_HOW_TO_MAP.format(ours)}."
        )
    return matches[0]


def _keep_answers_hidden(found: dict[str, str], criterion: Criterion, where: str) -> None:
    for field in criterion.fields:
        column = plain_name(found.get(field, field))
        refusal = f"The judge may never see the column {found.get(field, field)!r} of {where}"
        answers = [plain_name(found.get(ours, ours)) for ours in ("label", "rationale")]
        if column in HIDDEN_FIELDS or column in answers:
            raise InputError(f"{refusal}: it would give the answer away.")
        for ours in ("label", "rationale"):
            usual, possible = (aliases.split() for aliases in _ALIASES[ours])
            # An `explanation` or a `result` is often the very thing to judge.
            suspect = usual if field == "output" else usual + possible
            if column in suspect and ours not in criterion.columns:
                raise InputError(
                    f"{refusal}: by its name it holds the {ours}. If it does not, say which "
                    f"column does with {_HOW_TO_MAP.format(ours)}; an empty COLUMN means none."
                )
