"""The docs name only commands, options, functions and pages that exist."""

import ast
import inspect
import re

import pytest

import rubric_opt
from tests.docs import cli_page
from tests.docs.pages import PAGES, ROOT, anchors, blocks, command_lines, inline_code, links

COMMANDS = dict(cli_page.commands())
PYTHON = ROOT / "docs/python.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def test_the_command_line_reference_is_current():
    assert cli_page.PAGE.read_text("utf-8") == cli_page.page(), "python -m tests.docs.cli_page"


def test_the_python_reference_has_every_public_name():
    named = {re.match(r"\w*", code)[0] for code in inline_code(PYTHON)}
    assert set(rubric_opt.__all__) <= named


def test_the_python_reference_has_each_functions_own_parameters():
    shared = {"workspace", "models", "on_progress"}
    for code in inline_code(PYTHON):
        if (call := re.fullmatch(r"(\w+)\((.+)\)", code)) and call[1] in rubric_opt.__all__:
            written = set(re.findall(r"(?:^|, )(\w+)", call[2]))
            real = set(inspect.signature(getattr(rubric_opt, call[1])).parameters)
            assert written - shared == real - shared, code


@each_page
def test_commands_and_examples_parse(page):
    for language, code in blocks(page):
        if language == "python":
            ast.parse(code)
        for words in command_lines(language, code):
            depth = 2 if words[0] == "audit" else 1
            command = COMMANDS[" ".join(["rubric-opt", *words[:depth]])]
            command.make_context(command.name, words[depth:])


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_an_option_beside_a_command_in_the_text_is_one_of_its_own(page):
    for code in inline_code(page):
        for name, command in COMMANDS.items():
            if f"rubric-opt {code.removeprefix('rubric-opt ')}".startswith(f"{name} "):
                known = {flag for one in command.params for flag in one.opts + one.secondary_opts}
                assert set(re.findall(r"--[\w-]+", code)) <= known | {"--help"}, code


@each_page
def test_links_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
