"""Reading the code, commands and links out of Markdown pages."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "datasets/README.md", *sorted(ROOT.glob("docs/*.md"))]


def _tokens(page: Path):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def _spans(page: Path):
    return [span for token in _tokens(page) for span in token.children or ()]


def blocks(page: Path) -> list[tuple[str, str]]:
    """Each code block's language and text. An indented block is shell."""
    code = (token for token in _tokens(page) if token.type in ("fence", "code_block"))
    return [(token.info or "sh", token.content) for token in code]


def command_lines(language: str, code: str) -> Iterator[list[str]]:
    """The arguments of each `rubric-opt` command in a block."""
    if language not in ("sh", "bash", "console", "yaml"):
        return
    start = r"(?:^[ $]*|&& |while |run: )rubric-opt (.*)"
    joined = re.sub(r"\\\n|\n +(?=--)", " ", code)  # The second is YAML's folding.
    for line in re.findall(start, joined, re.MULTILINE):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&>")
        lexer.whitespace_split = True
        words = [*lexer, ";"]
        yield words[
            : next(n for n, word in enumerate(words) if word in (";", "&&", "|", "||", ">"))
        ]


def inline_code(page: Path) -> list[str]:
    """What stands between backticks."""
    return [span.content for span in _spans(page) if span.type == "code_inline"]


def links(page: Path) -> list[str]:
    """The targets of links and pictures that stay inside the project."""
    targets = (span.attrs.get("href") or span.attrs.get("src") for span in _spans(page))
    return [target for target in targets if target and "://" not in target]


def anchors(page: Path) -> set[str]:
    """The headings, as GitHub names them in a link."""
    tokens = _tokens(page)
    titles = (tokens[n + 1].content for n, one in enumerate(tokens) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
