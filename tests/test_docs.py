"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import onnx
import pytest

from shapeviz import examples
from shapeviz.cli import _COMMANDS
from tests import corpus

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(examples.attention(), "model.onnx")
    for name in corpus.ALL:
        if f'"{name}.onnx"' in page.read_text("utf-8"):
            shutil.copy(corpus.model_path(name), tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert "shapeviz" in names


@each_page
def test_commands_use_only_options_that_exist(page, capsys):
    from shapeviz.cli import main

    for line in re.findall(r"^(?:\$ )?shapeviz (\w+ .*)$", "".join(blocks(page, r"\w*")), re.M):
        command, *words = shlex.split(line.rstrip("\\"), comments=True)
        assert command in _COMMANDS
        with pytest.raises(SystemExit):
            main([command, "--help"])
        known = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
        assert {word for word in words if re.fullmatch(r"--[\w-]+", word)} <= known


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
