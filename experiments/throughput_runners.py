"""The processes that throughput.py times. Each imports only what it needs, and prints JSON."""

import json
import sys
import time
from pathlib import Path


def items() -> list[dict[str, str]]:
    """The rows that the benchmark wrote to the current folder."""
    return [json.loads(line) for line in Path("items.jsonl").read_bytes().splitlines()]


def bare_sdk(url: str, concurrency: str) -> dict[str, int]:
    """The floor: the openai SDK on asyncio, with no cache, no budget and no result file."""
    import asyncio

    from openai import AsyncOpenAI

    body = json.loads(Path("body.json").read_bytes())

    async def judge_all() -> list[bool]:
        slots = asyncio.Semaphore(int(concurrency))
        async with AsyncOpenAI(base_url=url, api_key="none") as client:

            async def passes(item: dict[str, str]) -> bool:
                user = {"role": "user", "content": json.dumps({"output": item["output"]})}
                request = body | {"messages": [body["messages"][0], user]}
                async with slots:
                    reply = await client.chat.completions.create(**request)
                return json.loads(reply.choices[0].message.content)["score"] >= 0.5

            return await asyncio.gather(*map(passes, items()))

    return {"passed": sum(asyncio.run(judge_all()))}


def dspy_evaluate(url: str, concurrency: str) -> dict[str, int]:
    """dspy.Evaluate over a Predict, with DSPy's default adapter."""
    import dspy

    rubric = json.loads(Path("body.json").read_bytes())["messages"][0]["content"].split("\n\n")[0]
    dspy.configure(lm=dspy.LM("openai/judge-a", model_type="chat", api_base=url, api_key="none"))
    result = dspy.Evaluate(
        devset=[dspy.Example(output=item["output"]).with_inputs("output") for item in items()],
        metric=lambda _, prediction: prediction.score >= 0.5,
        num_threads=int(concurrency),
    )(dspy.Predict(dspy.Signature("output -> reason, score: float", rubric)))
    return {"passed": sum(bool(score) for _, _, score in result.results)}


def gate(url: str, checks: str) -> dict[str, object]:
    """Open a logging gate, and time its checks one after another."""
    from rubric_opt import Gate

    live = Gate("specificity", log="decisions.jsonl", base_url=url)
    seconds, answered_at = [], 0.0
    for item in items()[: int(checks)]:
        started = time.perf_counter()
        decision = live.check(output=item["output"])
        seconds.append(time.perf_counter() - started)
        answered_at = answered_at or time.time()
        if decision.verdicts["specificity"].error:
            raise SystemExit(decision.reasons)
    return {"seconds": seconds, "first_verdict_at": answered_at}


if __name__ == "__main__":
    runners = {runner.__name__: runner for runner in (bare_sdk, dspy_evaluate, gate)}
    print(json.dumps(runners[sys.argv[1]](*sys.argv[2:])))
