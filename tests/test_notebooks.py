import re

import nbformat
import pytest

from assets.notebooks import LESSONS, execute
from shapeviz import examples

each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def pictures(notebook):
    return [output for output in outputs(notebook) if "image/svg+xml" in output.get("data", ())]


def with_answers(cells):
    """The code in a folded answer runs where the reader would paste it."""
    for cell in cells:
        yield cell
        for code in re.findall(r"```python\n(.*?)```", cell.source, re.DOTALL):
            yield nbformat.v4.new_code_cell(code)


@each_lesson
def test_a_lesson_and_its_answer_run_and_draw_their_pictures(path):
    notebook = nbformat.read(path, as_version=4)
    stored = len(pictures(notebook))
    notebook.cells = list(with_answers(notebook.cells))
    execute(notebook)
    # An explorer that fails shows its error in place of the picture, and raises nothing.
    assert len(pictures(notebook)) == stored > 0
    assert not [output.text for output in outputs(notebook) if output.get("name") == "stderr"]


@each_lesson
def test_a_stored_lesson_is_small_and_complete(path):
    text = path.read_text(encoding="utf-8")
    assert len(text) < 150_000
    assert "<details>" in text
    assert not re.search(r"vnd\.jupyter\.widget|/home/|/root/|/tmp/|/Users/", text)
    for link in re.findall(r"\]\((\S+\.ipynb)\)", text):
        assert path.with_name(link).exists()


@each_lesson
def test_only_the_last_cells_need_the_network(path):
    code = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    tagged = ["hub" in cell.metadata.get("tags", ()) for cell in code]
    assert tagged == sorted(tagged)
    assert tagged.index(True) == ["huggingface_hub" in cell.source for cell in code].index(True)


def test_each_example_has_a_lesson():
    assert len(LESSONS) == 8
    text = "".join(path.read_text(encoding="utf-8") for path in LESSONS)
    assert set(re.findall(r"examples\.(\w+)\(\)", text)) == set(examples.ALL)
