"""The client against `transformers serve` with a small model."""

import importlib.util
import os
import socket
import subprocess
import sys
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest
import tenacity

from rubric_opt.core.errors import ModelUnavailableError
from rubric_opt.models.client import Client
from tests.support.questions import questions

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def url():
    for module in ("accelerate", "transformers", "fastapi", "uvicorn"):
        if not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--dtype=float32"]
    command += ["--host=127.0.0.1", f"--port={port}", "--device=cpu", "--max-model-len=256"]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as server:
        try:
            for attempt in tenacity.Retrying(
                wait=tenacity.wait_fixed(0.5),
                stop=lambda state: server.poll() is not None or state.attempt_number > 400,
            ):
                with attempt:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def test_an_answer_a_cut_off_and_an_overflow(url):
    prompts = ["What is the capital of France? One word.", "Tell a long story.", "word " * 300]
    answer, story, overflow = (
        replace(request, system="Be brief.")
        for request in questions(url, prompts, f"openai/{MODEL}")
    )
    requests = [answer, replace(story, max_tokens=3), overflow]
    with Client(concurrency=1) as client:
        replies = client.ask(requests)
    assert [reply.finish for reply in replies] == ["stop", "length", "too_long"], replies
    assert "Paris" in replies[0].text
    assert 0 < client.usage()["judge"].tokens < client.worst_case(requests[:2]).tokens


def test_a_model_that_it_does_not_serve_is_unavailable(url):
    with pytest.raises(ModelUnavailableError):
        Client().ask(questions(url, "a", "openai/another"))
