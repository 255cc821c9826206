"""Times every command and public function on a small input and on one 15 times larger.

python experiments/timings.py [--part commands|functions]

The model is a scripted loopback server with no delay, whose own work is not counted. A command is
timed as a whole process, its MLflow helper included. A function is timed in a process that has
made the same call before, and its CPU time leaves that helper out. Each input has a new workspace,
so the cache is cold at `tune`. `ui` is timed until it answers. Run it on a quiet machine.
"""

import argparse
import asyncio
import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import rubric_opt as api  # noqa: E402
from rubric_opt.releases import signoff  # noqa: E402
from rubric_opt.releases.workspace import Workspace  # noqa: E402
from tests.monitoring.rating import by_panel, write_jsonl  # noqa: E402
from tests.support.runs import NAME as PAST  # noqa: E402
from tests.support.runs import make_live, saved_run  # noqa: E402
from tests.support.server import ScriptedServer  # noqa: E402
from tests.support.world import DEFECTS, RUBRIC, World, make_rows  # noqa: E402

RESULTS = ROOT / "experiments/results/timings.json"
SIZES = {"small": 100, "large": 1500}
"""Rows in each file. There is also one past run, and its promotion, for every 25 rows."""
FIRST_VERDICT = "import rubric_opt; assert rubric_opt.Gate('support').check(input='', output='Hi.')"
COMMANDS = {
    "--help": "",
    "init": "support --data labels.jsonl --rubric rubric.md",
    "tune --dry-run": "--criterion support",
    "tune": "--criterion support",
    "runs": "",
    "review": "latest",
    "promote": "latest --approver release-lead --yes",
    "history": f"--criterion {PAST}",
    "evaluate": "--criterion support --data week.jsonl",
    "judge": "outputs.jsonl --criterion support --out verdicts.jsonl",
    "export promptfoo": "--criterion support --out promptfoo --data outputs.jsonl",
    "export mlflow": "--criterion support --out mlflow-model",
    "export dspy": "--criterion support --out dspy-program",
    "sample": "verdicts.jsonl --out sheet.xlsx",
    "drift": "week.jsonl --criterion support",
    "audit labels": "--criterion support",
    "audit meta-judge": "--criterion support",
    "audit meta-judge --pairs": "pairs.jsonl --criterion support",
    "audit bias": "--criterion support",
    "revise": "--criterion support --rubric revised.md",
    "rollback": "--criterion support --approver release-lead --yes",
}
Timing = dict[str, float]


def write_inputs(size: int) -> None:
    """Fill the current folder with every file that the jobs read."""
    write_jsonl("labels.jsonl", make_rows(size))
    write_jsonl("week.jsonl", by_panel(make_rows(size, seed=10), slips=0.05))
    write_jsonl("outputs.jsonl", outputs(size))
    reasons = [defect.rationale for defect in DEFECTS]
    write_jsonl(
        "pairs.jsonl",
        (
            {"output": f"Reply {n}", "human_reason": reasons[0], "judge_reason": reasons[n % 2]}
            | {"same": n % 2 == 0}
            for n in range(size)
        ),
    )
    Path("rubric.md").write_text(RUBRIC, "utf-8")
    Path("revised.md").write_text(f"{RUBRIC} Fail jargon.", "utf-8")
    home = Workspace()
    for number in range(size // 50):
        for rule in (f"Fail defect {number}.", f"Fail flaw {number}."):
            make_live(home, saved_run(home, rule))
        signoff.roll_back(home, signoff.plan_rollback(home, PAST), "release-lead", None)


def outputs(size: int) -> list[dict[str, str]]:
    return [{"input": row["input"], "output": row["output"]} for row in make_rows(size, seed=20)]


def time_process(*arguments: str) -> Timing:
    before, started = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    wall, after = time.perf_counter() - started, os.times()
    if done.returncode and "Drift." not in done.stdout:
        raise SystemExit(f"{shlex.join(arguments)} failed:\n{done.stderr}")
    cpu = after.children_user + after.children_system
    return {"wall": wall, "cpu": cpu - before.children_user - before.children_system}


def time_ui() -> Timing:
    started, command = time.perf_counter(), [sys.executable, "-m", "rubric_opt", "ui"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        ready, wall = ui.stdout.readline(), time.perf_counter() - started
        ui.terminate()
    if "http" not in ready:
        raise SystemExit("ui did not start.")
    return {"wall": wall}


def time_commands(_size: int) -> dict[str, Timing]:
    timings = {}
    for name, options in COMMANDS.items():
        timings[name] = time_process("-m", "rubric_opt", *name.split(), *options.split())
        if name == "promote":
            timings["a script with one Gate.check"] = time_process("-c", FIRST_VERDICT)
    return timings | {"ui": time_ui()}


def call_functions(size: int) -> dict[str, Timing]:
    timings = {}

    def timed(name: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        cpu, wall = time.process_time(), time.perf_counter()
        result = function(*args, **kwargs)
        timings[name] = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        return result

    def call(name: str, *args: Any, **kwargs: Any) -> Any:
        return timed(name, getattr(api, name), *args, **kwargs)

    def each_row(name: str, function: Callable[..., Any]) -> None:
        timed(f"{name}, row by row", lambda: [function(**row) for row in rows])

    def all_rows(name: str, function: Callable[..., Any]) -> None:
        async def gathered() -> None:
            await asyncio.gather(*(function(**row) for row in rows))

        timed(f"{name}, rows at once", asyncio.run, gathered())

    rows = outputs(size)
    call("init", "support", data="labels.jsonl", rubric=RUBRIC)
    call("estimate", "support")
    call("tune", "support")
    call("runs")
    call("review")
    call("promote", "latest", approver="release-lead")
    call("history", PAST)
    call("evaluate", "support", data="week.jsonl")
    call("judge_file", "outputs.jsonl", "support", out="verdicts.jsonl")
    with timed("Judge.load", api.Judge.load, "support") as judge:
        each_row("Judge()", judge)
        all_rows("Judge.acall", judge.acall)
        timed("Judge.many", judge.many, rows)
    with call("Gate", "support", log="decisions.jsonl", retries=0) as gate:
        each_row("Gate.check", gate.check)
        all_rows("Gate.acheck", gate.acheck)
        each_row("Gate.run", partial(generated, gate.run))
        all_rows("Gate.arun", partial(generated, gate.arun))
    call("export", "mlflow", "support", "mlflow-model")
    call("mlflow_scorer", "mlflow-model")
    call("sample", "decisions.jsonl", "sheet.xlsx")
    call("check_drift", "support", "week.jsonl")
    call("audit_labels", "support")
    call("write_reason_pairs", "support")
    call("audit_meta_judge", "support", "pairs.jsonl")
    call("audit_bias", "support")
    call("revise", criterion="support", rubric="revised.md")
    call("rollback", "support", approver="release-lead")
    return timings


def generated(run: Callable[..., Any], output: str, **fields: str) -> Any:
    return run(lambda feedback: output, **fields)


def on_each_size(
    job: Callable[[int], dict[str, Timing]], sizes: dict[str, int]
) -> dict[str, dict[str, Timing]]:
    """The job's timings by name, then by size."""
    results: dict[str, dict[str, Timing]] = {}
    for label, size in sizes.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(size)
            for name, timing in job(size).items():
                results.setdefault(name, {})[label] = {k: round(v, 3) for k, v in timing.items()}
    return results


def print_table(part: str, results: dict[str, dict[str, Timing]]) -> None:
    columns = [f"{size:,} rows: {kind}" for size in SIZES.values() for kind in ("wall", "CPU")]
    print(f"\n| {part.capitalize()} (seconds) | {' | '.join(columns)} |\n|---|{'--:|' * 4}")
    for name, timings in results.items():
        found = (timings[size].get(kind) for size in SIZES for kind in ("wall", "cpu"))
        cells = ("" if seconds is None else f"{seconds:.2f}" for seconds in found)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["commands", "functions"])
    parser.add_argument("--call-functions", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call_functions:
        # The first, unreported pass pays for the imports.
        print(json.dumps(on_each_size(call_functions, {"warm-up": SIZES["small"], **SIZES})))
        return
    for name in list(os.environ):
        if name.startswith(("RUBRIC_OPT_", "OPENAI_", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_")):
            del os.environ[name]
    results = json.loads(RESULTS.read_text("utf-8")) if options.part and RESULTS.exists() else {}
    results |= {
        "simulated": True,
        "rows": SIZES,
        "machine": {"cpus": os.cpu_count(), "python": platform.python_version()},
        "load_before": os.getloadavg()[0],
    }
    with ScriptedServer(World(), record=False) as server:
        # A name with a listed price, so that looking prices up is timed too.
        os.environ.update(RUBRIC_OPT_MODEL="openai/gpt-4o-mini", RUBRIC_OPT_BASE_URL=server.url)
        for part in [options.part] if options.part else ["commands", "functions"]:
            if part == "commands":
                results[part] = on_each_size(time_commands, SIZES)
            else:  # Apart from this process, which runs the server.
                command = [sys.executable, __file__, "--call-functions"]
                results[part] = json.loads(subprocess.check_output(command))
            print_table(part, results[part])
    RESULTS.write_text(json.dumps(results, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
