"""The simulated model: gives each tool's prompts to the same minds, and answers in its format."""

import json
import random
import re
import zlib
from collections import Counter
from dataclasses import replace
from typing import Any

from experiments.optimizers import minds
from experiments.optimizers.formats import Body, kind_of, texts, wanted_fields, written
from experiments.optimizers.minds import Lesson, lessons_in
from experiments.optimizers.world import RUBRIC, Trait, World

_CHARACTERS_A_TOKEN = 4


class Simulator:
    """Answers OpenAI-style requests about one world."""

    def __init__(self, world: World, *, deaf: bool = False) -> None:
        self._world = world
        self._judge = minds.deaf_judge if deaf else minds.judge
        self._asked: Counter[str] = Counter()

    def complete(self, body: Body) -> Body:
        """A chat completion. A schema is billed as prompt, as hosted services bill it."""
        prompt = "\n".join(texts(body))
        answer = {
            "verdict": self._verdict,
            "reason_match": self._reason_match,
            "reflection": self._reflection,
        }[kind_of(body)](body, prompt)
        schema = body.get("response_format", {}).get("json_schema")
        billed = json.dumps(schema["schema"], separators=(",", ":")) if schema else ""
        read = _tokens(prompt + billed)
        message = {"role": "assistant", "content": answer}
        return {
            "id": "chatcmpl-simulated",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": _usage(read, _tokens(answer)),
        }

    def embed(self, body: Body) -> Body:
        """Hashed word counts, so that replies with a sentence in common are near each other."""
        inputs = [body["input"]] if isinstance(body["input"], str) else body["input"]
        data = []
        for index, text in enumerate(inputs):
            vector = [0.0] * body.get("dimensions", 512)
            for word in re.findall(r"[a-z]+", text.lower()):
                vector[zlib.crc32(word.encode()) % len(vector)] += 1
            data.append({"object": "embedding", "index": index, "embedding": vector})
        usage = _usage(sum(map(_tokens, inputs)), 0)
        return {"object": "list", "model": body["model"], "data": data, "usage": usage}

    def _verdict(self, body: Body, prompt: str) -> str:
        [ticket] = self._world.shown_in(texts(body)[-1])
        score, reason = self._judge(self._world, prompt, ticket)
        label = "pass" if score >= 0.5 else "fail"
        values = {"score": score, "label": label, "result": label}
        return written(body, values | {"reason": reason, "rationale": reason})

    def _reason_match(self, body: Body, prompt: str) -> str:
        data = json.loads(texts(body)[-1])
        same = minds.same_reason(
            self._world, data["output"], data["human_reasons"], data["judge_reason"]
        )
        return written(body, {"why": "one defect" if same else "two defects", "same": same})

    def _reflection(self, body: Body, prompt: str) -> str:
        self._asked[prompt] += 1
        dice = random.Random(f"{self._world.seed} {self._asked[prompt]} {prompt}")
        fields = wanted_fields(body)
        if fields == ["edits"]:
            return written(body, {"edits": self._edits(json.loads(texts(body)[-1]), prompt, dice)})
        held = lessons_in(prompt)
        lessons = minds.reflect(self._world, prompt, held, dice)
        if fields == ["guidelines"]:
            source = [int(number) for number in re.findall(r'"id": (\d+)', prompt)[:1]]
            new = [one.text for one in lessons.values() if one not in held.values()]
            guidelines = [{"guideline_text": text, "source_trace_ids": source} for text in new]
            return written(body, {"guidelines": guidelines})
        # An instruction, or notes towards one: either way, it passes on all that was learned.
        text = "\n".join([RUBRIC, *(f"- {lesson.text}" for lesson in lessons.values())])
        return written(body, dict.fromkeys(fields, text)) if fields else f"```\n{text}\n```"

    def _edits(self, brief: Body, prompt: str, dice: random.Random) -> list[Body]:
        """The same change of mind, as edits to numbered rules."""
        if blocked := brief.get("blocked"):
            return [
                _edit(edit["action"], edit["rule"], replace(lesson, wording=1 - lesson.wording))
                for edit in blocked
                for lesson in lessons_in(edit["text"]).values()
            ]
        rules = brief["rubric"]["rules"]
        ids: dict[Trait, str] = {t: id_ for id_, text in rules.items() for t in lessons_in(text)}
        held = lessons_in(" ".join(rules.values()))
        lessons = minds.reflect(self._world, prompt, held, dice)
        return [_edit("remove", ids[trait], None) for trait in held if trait not in lessons] + [
            _edit("replace" if trait in held else "add", ids.get(trait), lesson)
            | {"cases": self._cases_with(trait, brief)}
            for trait, lesson in lessons.items()
            if lesson != held.get(trait)
        ]

    def _cases_with(self, trait: Trait, brief: Body) -> list[str]:
        return [
            case["id"]
            for cases in brief["cases"].values()
            for case in cases
            for ticket in self._world.shown_in(json.dumps(case))
            if trait in ticket.traits and not Lesson(trait).contradicted_by(ticket)
        ]


def _edit(action: str, rule: str | None, lesson: Lesson | None) -> Body:
    return {"action": action, "rule": rule, "text": lesson and lesson.text, "cases": []}


def _tokens(text: str) -> int:
    return len(text) // _CHARACTERS_A_TOKEN + 1


def _usage(prompt: int, completion: int) -> dict[str, Any]:
    total = prompt + completion
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}
