"""Each feature through each interface, in seconds, from nothing cached.

Usage: python -m benchmarks.features MODEL.onnx ...
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import watched_time, watcher
from benchmarks.viewers import WATCH, time_notebook
from tests.browser.driver import Tab, chromium, jupyter

RUNS = 3
CALLS = {
    "placement": "model.placement().to_dict()",
    "dims": "model.dims().to_dict()",
    "memory": "model.memory().to_dict()",
    "constants": "model.constants().to_dict()",
    "check": "model.check().to_dict()",
    "diff": "shapeviz.diff(model, model.using(level='basic')).to_dict()",
    "html": "model.save_html(output)",
}
# The same call on a tiny model comes first, to leave imports and the worker's start out.
_IN_PYTHON = """
import sys, time, shapeviz, shapeviz.examples
output = sys.argv[2]
for source in (shapeviz.examples.attention(), sys.argv[1]):
    start = time.perf_counter()
    model = shapeviz.load(source)
    {call}
print(time.perf_counter() - start)
"""


def in_python(feature, model, output):
    code = _IN_PYTHON.format(call=CALLS[feature])
    return float(subprocess.check_output([sys.executable, "-c", code, model, output]))


def on_command_line(feature, model, output):
    extra = {"html": ["-o", output], "diff": [model, "--after-level", "basic"]}.get(feature, [])
    start = time.perf_counter()
    command = [sys.executable, "-m", "shapeviz", feature, model, *extra]
    assert subprocess.run(command, stdout=subprocess.DEVNULL).returncode in (0, 1)
    return time.perf_counter() - start


def in_page(browser, page):
    tab = Tab(browser, height=900)
    tab.page.add_init_script(WATCH)
    tab.page.wait_for_timeout(500)
    start = time.time()
    tab.page.goto(page.as_uri(), wait_until="commit")
    times = [watched_time(tab.page, name) - start for name in ("drawnAt", "analysedAt")]
    tab.page.close()
    return times


def slider_moves(server, browser, model):
    """The median time from a key on the first slider to the new verdict on screen."""
    tab = Tab(browser)
    server.open(tab, server.write([f"import shapeviz\nshapeviz.load({str(model)!r})"]))
    tab.run("notebook:run-all-cells")
    view = tab.explorer().analysed()
    tab.page.wait_for_timeout(3000)
    times = []
    for move in range(7 if view.frame.locator(".noUi-handle").count() else 0):
        text = 'document.querySelector(".sv-lines").textContent'
        tab.page.evaluate(
            f"() => {{ const old = {text}; {watcher(f'{text} !== old', f'at{move}')} }}"
        )
        handle = view.frame.locator(".noUi-handle").first
        handle.focus()
        start = time.time()
        tab.page.keyboard.press("ArrowRight")
        times.append(watched_time(tab.page, f"at{move}") - start)
        tab.page.wait_for_timeout(1000)
    server.stop_kernels(tab)
    tab.page.close()
    return statistics.median(times) if times else None


def measure(server, browser, model, page):
    rows = {}
    for interface, timer in {"Python": in_python, "Command line": on_command_line}.items():
        for feature in CALLS:
            times = [timer(feature, model, page) for _ in range(RUNS)]
            rows[interface, feature] = statistics.median(times)
    timers = {
        "Saved page": lambda: in_page(browser, page),
        "Widget": lambda: time_notebook(server, browser, model, imported=True),
    }
    for interface, timer in timers.items():
        drawn, analysed = map(statistics.median, zip(*(timer() for _ in range(RUNS)), strict=True))
        rows |= {(interface, "graph"): drawn, (interface, "all analyses"): analysed}
    return rows | {("Widget", "a slider's move"): slider_moves(server, browser, model)}


def main(*paths):
    with chromium() as browser, jupyter() as server, tempfile.TemporaryDirectory() as folder:
        models = [Path(path).absolute() for path in paths]
        columns = [measure(server, browser, model, Path(folder, "m.html")) for model in models]
    names = " | ".join(model.stem for model in models)
    print(f"| Interface | Feature | {names} |\n|---|---|{'--:|' * len(models)}")
    for row in columns[0]:
        cells = ("no dims" if column[row] is None else f"{column[row]:.2f}" for column in columns)
        print("|", " | ".join([*row, *cells]), "|")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
