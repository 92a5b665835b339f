"""`shapeviz lab`. Set SHAPEVIZ_PYTHON to try the copy installed in another environment."""

import os
import re
import sys

import onnx
import pytest
from playwright.sync_api import expect

from shapeviz import examples
from tests.browser.driver import jupyter

PYTHON = os.environ.get("SHAPEVIZ_PYTHON", sys.executable)


@pytest.mark.parametrize(
    ("words", "name"),
    [([], "shapeviz-lessons/1-tour.ipynb"), (["m.onnx"], "m.shapeviz.ipynb")],
    ids=["tour", "model"],
)
def test_it_opens_on_a_picture_that_comes_alive_when_run(tab, tmp_path, words, name):
    onnx.save(examples.attention(), tmp_path / "m.onnx")
    with jupyter([PYTHON, "-m", "shapeviz", "lab", *words, "--jupyter"], tmp_path) as server:
        assert name in server.start_page()
        server.open(tab, name)
        expect(tab.page.locator("img[class^=shapeviz]").first).to_be_visible()
        tab.page.locator(".jp-CodeCell .jp-InputPrompt").first.click()
        tab.run("notebook:run-cell")
        view = tab.explorer().analysed()
        expect(view["verdict"]).to_contain_text(re.compile("CUDA.*cop(y|ies)"))
        tab.page.goto("about:blank")
