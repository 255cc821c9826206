"""How fast `judge` and the gate are, beside their peers. The model is a scripted loopback server.

python experiments/throughput.py [--part peers|scale|gate] [--promptfoo EXECUTABLE]

Times are for whole processes with cold caches. Run it on Linux, on a quiet machine.
"""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from rubric_opt.models.wire import request_body  # noqa: E402
from rubric_opt.releases.workspace import Workspace  # noqa: E402
from rubric_opt.roles.judge import JudgeProgram  # noqa: E402
from tests.support.runs import NAME, made_up_run, make_live  # noqa: E402
from tests.support.server import Answer, Body, ScriptedServer  # noqa: E402

RUNNERS = [sys.executable, str(ROOT / "experiments/throughput_runners.py")]
RESULTS = ROOT / "experiments/results/throughput.json"
CONCURRENCY = 64
DELAY = 0.2
OFFLINE = "THROUGHPUT_IS_OFFLINE"
# A child's peak memory starts at its parent's, so a small process stands between the two.
STOPWATCH = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:])
seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
cpu, peak = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6
json.dump({"seconds": seconds, "cpu_seconds": cpu, "peak_mb": peak}, open("time.json", "w"))
"""

Figures = dict[str, Any]
Contender = Callable[[Path, str], tuple[Figures, int]]
"""Judges the folder's items at a URL; returns its figures and how many items it passed."""


class Part(StrEnum):
    peers = "peers"
    scale = "scale"
    gate = "gate"


def respond(body: Body) -> Answer:
    """Pass the items with an even number, in the form that the caller asked for."""
    prompt = body["messages"][-1]["content"]
    score = 0.1 if int(re.search(r"\(item (\d+)\)", prompt)[1]) % 2 else 0.9
    reason = "It names nothing that is particular to the film."
    if "<score>" in prompt:
        return f"<reason>\n{reason}\n</reason>\n\n<score>\n{score}\n</score>"
    return {"reason": reason, "score": score}


@contextmanager
def workspace(items: int) -> Iterator[Path]:
    """A new folder with a live judge, a sample of its request, and that many distinct items."""
    lines = (ROOT / f"datasets/{NAME}.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["output"] for line in lines]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record = made_up_run(Workspace(folder))
        make_live(Workspace(folder), record)
        body = request_body(JudgeProgram(record.tuned).request({}))
        (folder / "body.json").write_text(json.dumps(body), "utf-8")
        with (folder / "items.jsonl").open("w", encoding="utf-8") as file:
            for number in range(items):
                text = f"{texts[number % len(texts)]} (item {number})"
                file.write(json.dumps({"id": number, "output": text}) + "\n")
        yield folder


def timed(command: list[str], folder: Path) -> tuple[Figures, str]:
    """What the command took, and what it printed. It sees none of the user's keys or caches."""
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
    }
    stopwatch = [sys.executable, "-S", "-c", STOPWATCH, *command]
    done = subprocess.run(
        stopwatch, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads((folder / "time.json").read_bytes()), done.stdout


def ours(folder: Path, url: str) -> tuple[Figures, int]:
    """`rubric-opt judge`, with its cache and its result file."""
    command = f"-m rubric_opt judge items.jsonl --criterion {NAME} --out out.jsonl --json"
    options = f"--base-url {url} --concurrency {CONCURRENCY}"
    figures, printed = timed([sys.executable, *command.split(), *options.split()], folder)
    return figures, json.loads(printed)["criteria"][0]["passed"]


def python_peer(runner: str) -> Contender:
    """One of the peers in throughput_runners.py."""

    def contend(folder: Path, url: str) -> tuple[Figures, int]:
        figures, printed = timed([*RUNNERS, runner, url, str(CONCURRENCY)], folder)
        return figures, json.loads(printed.splitlines()[-1])["passed"]

    return contend


def promptfoo_peer(executable: Path) -> Contender:
    """`promptfoo eval`, with one llm-rubric assertion on outputs that are already written."""

    def contend(folder: Path, url: str) -> tuple[Figures, int]:
        system = json.loads((folder / "body.json").read_bytes())["messages"][0]
        rows = map(json.loads, (folder / "items.jsonl").read_bytes().splitlines())
        grader = {"id": "openai:chat:judge-a", "config": {"apiBaseUrl": url, "apiKey": "none"}}
        prompt = json.dumps([system, {"role": "user", "content": "{{output}}"}])
        config = {
            "prompts": ["{{text}}"],
            "providers": ["echo"],
            "defaultTest": {
                "options": {"provider": grader, "rubricPrompt": prompt},
                "assert": [{"type": "llm-rubric", "value": NAME, "threshold": 0.5}],
            },
            "tests": [{"vars": {"text": row["output"]}} for row in rows],
        }
        (folder / "config.json").write_text(json.dumps(config), "utf-8")
        options = f"-c config.json -o out.json -j {CONCURRENCY} --no-table --no-progress-bar"
        figures, _ = timed([str(executable), "eval", *options.split()], folder)
        stats = json.loads((folder / "out.json").read_bytes())["results"]["stats"]
        return figures, stats["successes"]

    return contend


def race(contender: Contender, items: int) -> Figures:
    """One cold run. A contender that skipped work, repeated it or got it wrong has no time."""
    with workspace(items) as folder, ScriptedServer(respond, delay=DELAY, record=False) as server:
        figures, passed = contender(folder, server.url)
    if passed != (items + 1) // 2 or not items <= server.calls <= 1.01 * items:
        raise SystemExit(f"Of {items} items, {server.calls} were sent and {passed} passed.")
    rate = items / figures["seconds"]
    seen = {"calls": server.calls, "most_in_flight": server.most_in_flight}
    return figures | {"items": items, "items_per_second": rate} | seen


def beside_peers(items: int, repeats: int, promptfoo: Path | None) -> Figures:
    """Each contender's median run. They take turns, so that a slow spell hits them all."""
    contenders = {
        "rubric-opt": ours,
        f"openai {version('openai')}": python_peer("bare_sdk"),
        f"dspy.Evaluate {version('dspy')}": python_peer("dspy_evaluate"),
    }
    if promptfoo:
        with workspace(0) as folder:
            _, printed = timed([str(promptfoo), "--version"], folder)
        contenders[f"promptfoo {printed.strip()}"] = promptfoo_peer(promptfoo)
    rounds = [{name: race(one, items) for name, one in contenders.items()} for _ in range(repeats)]
    results: Figures = {}
    for name in contenders:
        runs = sorted((each[name] for each in rounds), key=lambda run: run["seconds"])
        results[name] = runs[len(runs) // 2] | {"every_run": [run["seconds"] for run in runs]}
        results[name]["times_ours"] = results[name]["seconds"] / results["rubric-opt"]["seconds"]
    return results | {"least_possible_seconds": items * DELAY / CONCURRENCY}


def gate_speed(checks: int, repeats: int) -> Figures:
    """Upper bounds: the server answers at once, but its work and the round trip are counted."""
    with workspace(checks) as folder, ScriptedServer(respond, record=False) as server:
        command = [*RUNNERS, "gate", server.url]
        starts = []
        for _ in range(repeats):
            launched = time.time()
            _, printed = timed([*command, "1"], folder)
            starts.append(json.loads(printed)["first_verdict_at"] - launched)
        seconds = json.loads(timed([*command, str(checks)], folder)[1])["seconds"][1:]
    return {
        "checks": checks,
        "median_ms": 1000 * statistics.median(seconds),
        "p95_ms": 1000 * statistics.quantiles(seconds, n=20)[-1],
        "cold_start_to_first_verdict_seconds": statistics.median(starts),
    }


def go_offline() -> None:
    """Start again with only loopback: promptfoo calls its telemetry host even when told not to."""
    if OFFLINE not in os.environ:
        isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvpe("unshare", [*isolated, sys.executable, *sys.argv], os.environ | {OFFLINE: "1"})


def main(
    part: Annotated[list[Part] | None, typer.Option(help="Repeatable; all by default.")] = None,
    promptfoo: Annotated[
        Path | None, typer.Option(exists=True, help="Its executable; Node must be on the PATH.")
    ] = None,
    items: Annotated[int, typer.Option(min=3, help="For peers and gate.")] = 2000,
    scale_items: int = 200_000,
    repeats: int = 3,
    out: Annotated[Path, typer.Option(help="Parts that are not run stay in it.")] = RESULTS,
) -> None:
    """Run the parts and save their figures."""
    if promptfoo:
        go_offline()
    measures = {
        Part.peers: lambda: beside_peers(items, repeats, promptfoo and promptfoo.absolute()),
        Part.scale: lambda: race(ours, scale_items),
        Part.gate: lambda: gate_speed(items, repeats),
    }
    results = json.loads(out.read_bytes()) if out.exists() else {}
    results["setup"] = {
        "model": f"simulated: a loopback server that answers in {DELAY} s",
        "concurrency": CONCURRENCY,
        "machine": f"{os.cpu_count()} cores, {platform.machine()}",
        "python": platform.python_version(),
    }
    for name in part or Part:
        figures = json.dumps(measures[name]())
        results[name] = json.loads(figures, parse_float=lambda text: round(float(text), 2))
        print(json.dumps({name: results[name]}, indent=2))
        out.write_text(json.dumps(results, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    typer.run(main)
