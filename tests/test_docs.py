"""The docs' examples run, the commands that they name exist, and their links lead somewhere.

A page's `sh` and `python` blocks run in order, in an empty folder. A block that needs a board, a server or the real
sites is indented instead, or has `no-run` after its language.
"""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from rayfix import cli

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# The others would reach whatever board is plugged in, or never end.
SAFE_TO_RUN = {"compile", "demo", "evaluate", "export", "init", "locate", "simulate", "train"}
# Each takes a quarter of a minute, and nothing later on its page uses what it writes.
RUN_ELSEWHERE = {
    ("methods.md", "rayfix train example -o example.rayfix"),  # in README.md
    ("simulator.md", "rayfix demo"),  # in tests/device/test_packaging.py
}
COMMAND = re.compile(r"(?:^\s*(?:\w+=\S+ +)*|[|&] +|bin/)rayfix +(?!=)(.*?)(?=[#&;>]|\| rayfix|$)", re.MULTILINE)


def tokens(page, *kinds):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ())) if token.type in kinds]


def examples(page):
    return [token for token in tokens(page, "fence") if token.info in ("sh", "python")]


def anchors(page):
    blocks = tokens(page, "heading_open", "inline")
    titles = [blocks[place + 1].content for place, block in enumerate(blocks) if block.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def run_shell(page, script):
    for line in script.replace("\\\n", " ").splitlines():
        command, _, output = line.partition(" > ")
        if (words := shlex.split(command, comments=True)) and (page.name, line) not in RUN_ELSEWHERE:
            assert words[0] == "rayfix" and words[1] in SAFE_TO_RUN, f"mark this block no-run: {line}"
            done = CliRunner().invoke(cli.build(), words[1:], catch_exceptions=False)
            assert done.exit_code == 0, done.output
            if output:
                Path(output.split()[0]).write_text(done.stdout, encoding="utf-8")


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each([page for page in PAGES if examples(page)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # the other cores are running tests
    variables = {}
    for example in examples(page):
        if example.info == "sh":
            run_shell(page, example.content)
        else:
            exec(compile("\n" * (example.map[0] + 1) + example.content, page, "exec"), variables)


@each(PAGES)
def test_the_commands_and_options_exist(page):
    group = typer.main.get_command(cli.build())
    unknown = []
    for code in tokens(page, "fence", "code_block", "code_inline"):
        for line in COMMAND.findall(code.content.replace("\\\n", " ")):
            name = re.match(r"[a-z]*", line)[0]
            command = group.commands.get(name) if name else group
            known = {"--help", *(option for one in getattr(command, "params", ()) for option in one.opts)}
            options = re.findall(r"(?<![\w-])--?[a-z][\w-]*", line)
            if command is None or not known.issuperset(options):
                unknown.append(f"rayfix {line}")
    assert not unknown


@each(PAGES)
def test_the_links_lead_somewhere(page):
    broken = []
    for token in tokens(page, "link_open", "image"):
        link = urlsplit(token.attrGet("href") or token.attrGet("src"))
        target = page.parent / unquote(link.path) if link.path else page
        if not link.scheme and not (target.exists() and (not link.fragment or link.fragment in anchors(target))):
            broken.append(link.geturl())
    assert not broken
