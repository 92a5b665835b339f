"""Remake the README's pictures from the real product. Usage: python -m assets.pictures"""

import io
import tempfile
from pathlib import Path

from PIL import Image

import shapeviz
from shapeviz import examples
from tests import corpus
from tests.browser.driver import Tab, chromium, jupyter

HERE = Path(__file__).parent


def explorer(browser, server, *, dark):
    tab = Tab(browser, dark=dark, width=1320, height=1300, device_scale_factor=1.5)
    path = str(corpus.model_path("minilm_q8"))
    server.open(tab, server.write([f"import shapeviz\nshapeviz.load({path!r})"]))
    tab.run("notebook:run-all-cells")
    view = tab.explorer().analysed()
    view.frame.locator(".widget-slider").first.wait_for()
    view.press("Peak")
    view.click_box("layer.0")
    view.click_box("intermediate")
    tab.page.mouse.move(0, 0)
    view.settle()
    view.root.screenshot(path=HERE / f"explorer-{'dark' if dark else 'light'}.png")
    server.stop_kernels(tab)
    tab.page.close()


def animation(browser):
    model = shapeviz.load(examples.attention(), level="disabled", sizes="batch=2,seq=32")
    with tempfile.TemporaryDirectory() as folder:
        tab = Tab(browser, width=1000)
        view = tab.open_file(model.save_html(Path(folder, "page.html"), "timeline"))
        frames = []
        for _ in model.memory().steps:
            view.press("Step forward")
            frames.append(Image.open(io.BytesIO(view["timeline"].screenshot())))
    frames[0].save(
        HERE / "timeline.gif", save_all=True, append_images=frames[1:], duration=1600, loop=0
    )


if __name__ == "__main__":
    with chromium() as started, jupyter() as lab:
        explorer(started, lab, dark=False)
        explorer(started, lab, dark=True)
        animation(started)
