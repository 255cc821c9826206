"""Verdicts per second: the embedded engine against a plain transformers `generate` loop.

Both get the same prompts, give a label for every item, and write a reason for each fail. The
loop is tried in the checkpoint's own 16 bits and in 32, and the quicker one counts.
"""

import argparse
import json
import time
from itertools import islice
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from rubric_opt import Judge
from rubric_opt.core.endpoint import DEFAULT_MODEL
from rubric_opt.core.verdict import Verdict
from rubric_opt.data.rows import read_rows
from rubric_opt.releases.workspace import BUNDLED
from rubric_opt.roles.judge import JudgeProgram

RESULTS = Path(__file__).parent / "results" / "embedded_speed.json"


def plain_loop(spec, rows, dtype):
    """Seconds for each row, and whether it passed."""
    tokenizer = AutoTokenizer.from_pretrained(spec.endpoint.name)
    model = AutoModelForCausalLM.from_pretrained(spec.endpoint.name, dtype=dtype)
    program = JudgeProgram(spec)

    def generate(request, **options):
        chat = tokenizer.apply_chat_template(
            request.messages[1:], tokenize=False, add_generation_prompt=True
        )
        inputs = tokenizer(chat + request.reply_start, return_tensors="pt")
        return model.generate(**inputs, max_new_tokens=request.max_tokens, **options)

    words = [tokenizer.encode(word)[0] for word in program.request(rows[0]).choices]
    labelling = {"prefix_allowed_tokens_fn": lambda *_: words}
    generate(program.request(rows[0]), **labelling)  # Warms up.
    for row in rows:
        started = time.perf_counter()
        passed = int(generate(program.request(row), **labelling)[0, -1]) == words[0]
        if not passed:
            reason = program.reason_request(row, Verdict(0))
            generate(reason, stop_strings=".", tokenizer=tokenizer)
        yield time.perf_counter() - started, passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--items", type=int, default=16)
    options = parser.parse_args()
    spec = Judge.load("specificity", model=options.model).spec
    data = read_rows(BUNDLED / "datasets/specificity.jsonl")
    rows = [row.values for row in islice(data, options.items)]

    judge = Judge(spec)
    judge(output="A line to load the model with.")
    started = time.perf_counter()
    ours = [bool(verdict) for verdict in judge.many(rows)]
    seconds = time.perf_counter() - started

    dtypes = torch.bfloat16, torch.float32
    dtype = min(dtypes, key=lambda dtype: next(plain_loop(spec, rows, dtype))[0])
    times, labels = zip(*plain_loop(spec, rows, dtype), strict=True)
    result = {
        "model": options.model,
        "items": len(rows),
        "fails": {"engine": ours.count(False), "loop": labels.count(False)},
        "same_labels": sum(a == b for a, b in zip(ours, labels, strict=True)),
        "loop_dtype": str(dtype),
        "verdicts_per_second": {"engine": len(rows) / seconds, "loop": len(rows) / sum(times)},
        "ratio": sum(times) / seconds,
    }
    RESULTS.write_text(json.dumps(result, indent=2) + "\n")
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
