import json
import shutil
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from rubric_opt import review
from rubric_opt.tracking.runs import publish
from tests.releases.commands import mlflow_client
from tests.support.runs import HOSTILE, SEALED, made_up_run, saved_run

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
SHOWN = "<script>document.title='ran'</script><img src=pixel.png> [bold]{{ 7*7 }}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[loopback_only])


def test_the_report_stands_alone_and_hostile_text_stays_text(workspace, browser):
    saved_run(workspace, HOSTILE, text=HOSTILE + "x" * 500, notes=(HOSTILE,))
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(review().report.as_uri())
    assert requests == [page.url]
    assert page.locator("script, img").count() == 0
    for part in ".diff .added", ".rule h3", "blockquote", "body > .cases >> nth=0":
        expect(page.locator(part)).to_contain_text(SHOWN)
    page.get_by_text("that it broke").click()
    expect(page.locator("details[open]")).to_contain_text(SHOWN)
    assert SEALED not in page.content()
    for width in 1200, 420:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_ui_serves_the_run_page_and_its_report_until_stopped(workspace, browser):
    run_id = publish(workspace, made_up_run(workspace, HOSTILE, text=HOSTILE)).record.run_id
    experiment = mlflow_client(workspace).get_run(run_id).info.experiment_id
    command = [sys.executable, "-m", "rubric_opt", "ui", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
        try:
            url = json.loads("".join(ui.stdout.readline() for _ in range(3)))["url"]
            page = browser.new_page(viewport={"width": 1500, "height": 1000})
            page.route("**/mlflow/assistant/**", lambda route: route.abort())
            page.set_default_timeout(90_000)
            run_page = f"{url}/#/experiments/{experiment}/runs/{run_id}"
            page.goto(run_page)
            page.get_by_text("holdout/specificity").first.wait_for()
            page.goto(f"{run_page}/artifacts/report.html")
            assert SHOWN in page.frame_locator("iframe").locator(".diff .added").inner_text()
            page.close()
        finally:
            ui.terminate()
    assert ui.returncode == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(url).port))
