"""The explorer in real Voilà, and what it must do for VS Code and Colab."""

import pytest
from playwright.sync_api import expect

from tests.browser.driver import Tab

CELL = "import shapeviz, shapeviz.examples\nshapeviz.load(shapeviz.examples.attention())"


def test_voila_shows_a_live_explorer_in_its_theme(server, browser):
    tab = Tab(browser)  # Voilà's own page asks the network for icons and MathJax.
    address = f"{server.address}voila/render/{server.write([CELL])}"
    tab.page.goto(f"{address}?theme=dark&token={server.token}")
    view = tab.explorer().analysed()
    expect(view.root).to_have_attribute("data-theme", "dark")
    view.frame.get_by_label("Provider").select_option(label="WebGPU")
    expect(view["verdict"]).to_contain_text("WebGPU")
    expect(tab.page.locator("svg[id^=shapeviz]:visible, img:visible")).to_have_count(0)
    assert [url for url in tab.outside if "fontawesome" not in url and "mathjax" not in url] == []
    tab.page.close()


@pytest.mark.parametrize(
    "mark",
    [
        "document.body.classList.add('vscode-dark')",
        "document.documentElement.setAttribute('theme', 'dark')",
    ],
    ids=["VS Code", "Colab"],
)
def test_a_hosts_dark_mark_turns_it_dark(notebook, tab, mark):
    notebook(CELL)
    view = tab.explorer().analysed()
    expect(view.root).to_have_attribute("data-theme", "light")
    tab.page.evaluate(mark)
    expect(view.root).to_have_attribute("data-theme", "dark")


def test_every_export_is_a_click_that_reaches_the_body_where_vs_code_listens(notebook, tab):
    notebook(CELL)
    view = tab.explorer().analysed()
    tab.page.evaluate(
        """() => document.body.addEventListener("click", ({target}) =>
            target.download && (window.saved ??= []).push(target.download))"""
    )
    for kind in ("SVG", "PNG", "DOT"):
        with tab.page.expect_download():
            view["canvas"].get_by_role("button", name=kind).click()
    assert tab.page.evaluate("window.saved") == ["graph.svg", "graph.png", "graph.dot"]
