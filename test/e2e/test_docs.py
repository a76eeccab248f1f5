"""The examples and links in README.md and docs/.

A page's `python` blocks run as one script, and then the `$ ` commands of its `console` blocks, in a
copy of the checkout's data. What a command prints must match the lines below it, if there are any;
there, `...` stands for any text. A block with `title="NAME"` is first saved under that name. Blocks
in other languages, such as `sh`, are not run.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from typing import NamedTuple

import pytest

from commands import ROOT
from tfir.compiler import formats

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?\)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    language: str
    title: str | None
    text: str
    lines_above: int


def blocks_of(page):
    text = page.read_text("utf-8")
    return [Block(*m.groups(), text.count("\n", 0, m.start(3))) for m in BLOCK.finditer(text)]


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def run(command, folder):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def check_python(blocks, folder):
    """The script keeps the page's line numbers, for the sake of tracebacks."""
    script = ""
    for block in blocks:
        script += "\n" * (block.lines_above - script.count("\n")) + block.text
    (folder / "page.py").write_text(script, "utf-8")
    done = run([sys.executable, "page.py"], folder)
    assert done.returncode == 0, done.stdout


def check_console(text, folder):
    """Only a command whose output is shown may end with status 1, as an error or a diff does."""
    assert text.startswith("$ "), f"a console block starts with a prompt:\n{text}"
    for command, shown in COMMAND.findall(text):
        done = run(["bash", "-o", "pipefail", "-c", command], folder)
        expected = shown.rstrip()
        report = f"$ {command}\n{done.stdout}"
        assert done.returncode in ((0, 1) if expected else (0,)), report
        assert "Traceback" not in done.stdout, report
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(expected or "...", done.stdout, flags), report


@each_page
def test_examples(page, tmp_path):
    for name in ("examples", "test/data"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "LICENSE", tmp_path)
    blocks = blocks_of(page)
    for block in blocks:
        if block.title:
            (tmp_path / block.title).write_text(block.text, "utf-8")
    if python := [block for block in blocks if block.language == "python"]:
        check_python(python, tmp_path)
    for block in blocks:
        if block.language == "console":
            check_console(block.text, tmp_path)
        elif block.language == "mlir" and block.text.startswith("tfg."):
            formats.verify(formats.from_text(block.text, page.name))


@each_page
def test_links(page):
    for name, anchor in LINK.findall(re.sub("`.*?`", "", prose_of(page))):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", prose_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("text", ["$ echo 1\n2\n", "$ true\n$ false\n", "$ exit 2\n...\n"])
def test_a_wrong_example_is_noticed(text, tmp_path):
    with pytest.raises(AssertionError):
        check_console(text, tmp_path)
