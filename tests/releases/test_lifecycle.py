"""Tuning and sign-off together, against a simulated judge."""

import pytest

from tests.releases.commands import SIGNED, cli, cli_json, production_rubric
from tests.support import world
from tests.support.server import ScriptedServer

SUPPORT = ("--criterion", "support")


@pytest.fixture
def server(workspace):
    world.make_workspace(workspace.root, world.make_rows(200))
    with ScriptedServer(world.World(learns=(world.PROMISE, world.JARGON))) as server:
        yield server


def on(server, model="openai/judge-a"):
    return "--model", model, "--base-url", server.url


def test_what_is_sent_and_what_the_alias_names_follow_each_sign_off(workspace, server):
    def assert_live(rubric, *models, signed=True):
        server.requests.clear()
        out = f"verdicts-{server.calls}.jsonl"
        (workspace.root / "new.jsonl").write_text(f'{{"output": "Reply {server.calls}."}}\n')
        cli("judge", "new.jsonl", *SUPPORT, "--out", out, *models)
        (request,) = server.requests
        assert world.rubric_of(request).split("\n\n")[0] == rubric
        assert production_rubric(workspace, "support") == (rubric if signed else None)

    first = cli_json("tune", *SUPPORT, *on(server))
    assert cli_json("review", first["run_id"][:8]) == first
    assert_live(world.RUBRIC, *on(server), signed=False)
    cli("promote", first["run_id"], *SIGNED)
    assert_live(first["rubric"])

    server.respond = world.World()
    second = cli_json("tune", *SUPPORT)
    assert second["rubric"].startswith(first["rubric"] + "\n")
    assert (second["baseline"]["version"], second["comparison"]["attempt"]) == (1, 2)
    assert_live(first["rubric"])
    cli("promote", "latest", *SIGNED)
    assert_live(second["rubric"])

    calls = server.calls
    cli("rollback", *SUPPORT, *SIGNED)
    assert server.calls == calls
    assert_live(first["rubric"])
    cli("rollback", *SUPPORT, *SIGNED)
    assert_live(world.RUBRIC, *on(server), signed=False)
    assert [one["version"] for one in cli_json("history", *SUPPORT)["history"]] == [1, 2, 1, None]


def test_a_reviewers_edit_earns_scores_of_its_own(workspace, server):
    tuned = cli_json("tune", *SUPPORT, *on(server))
    one, other = (rule["id"] for rule in tuned["rules"])
    revised = cli_json("revise", "latest", "--strike", one, "--reword", f"{other}=Fail if a=b.")
    assert revised["rubric"] == f"{world.RUBRIC}\n- Fail if a=b."
    assert (revised["optimizer"], revised["model"]) == ("manual", "openai/judge-a")
    assert (tuned["outcome"], revised["outcome"]) == ("improved", "not_proven")
    cli("promote", revised["run_id"], *SIGNED, status=1)

    (workspace.root / "mine.md").write_text("\n".join(d.rule for d in world.DEFECTS))
    own = cli_json("revise", *SUPPORT, "--rubric", "mine.md", *on(server))
    assert (own["holdout"]["tuned"]["specificity"], own["comparison"]["attempt"]) == (1, 3)
    cli("promote", "latest", *SIGNED)

    moved = cli("tune", *SUPPORT, *on(server, "openai/cheap")).stdout
    assert "from openai/judge-a (before) to openai/cheap (after)" in moved
    assert "--override REASON" in moved
