"""From a file to the graph on screen, beside Netron and Model Explorer.

Usage: python -m benchmarks.viewers PEERS_PYTHON [MODEL ...]
PEERS_PYTHON is the interpreter of an environment with the peers in it: see docs/benchmarks.md.
"""

import statistics
import subprocess
import sys
import time

from benchmarks.peers import (
    MODEL_EXPLORER,
    NETRON,
    time_peer,
    wait_until_idle,
    watched_time,
    watcher,
)
from tests import corpus
from tests.browser.driver import Tab, chromium, jupyter

MODELS = ("light_resnet50", "minilm", "kokoro", "piper", "smollm2")
RUNS = 5
WATCH = watcher('document.querySelector("[data-shapeviz=drawn]")', "drawnAt") + watcher(
    'document.querySelector("[data-shapeviz-analysed]")', "analysedAt"
)
IMPORTS = "import shapeviz, shapeviz.pipeline.scene, shapeviz.render.frame"


def time_notebook(server, browser, model, *, imported):
    """Seconds from running the cell, in a new kernel, to the graph and to all analyses."""
    tab = Tab(browser, height=900)
    cells = [IMPORTS if imported else "pass", f"import shapeviz\nshapeviz.load({str(model)!r})"]
    server.open(tab, server.write(cells))
    tab.run("notebook:run-cell-and-select-next")
    tab.page.wait_for_timeout(2000)
    wait_until_idle()
    tab.page.evaluate(f"() => {{ {WATCH} }}")
    start = time.time()
    tab.run("notebook:run-cell")
    times = [watched_time(tab.page, name) - start for name in ("drawnAt", "analysedAt")]
    server.stop_kernels(tab)
    tab.page.close()
    return times


def time_saved_page(browser, model, target):
    """Seconds from starting `shapeviz html` to the coloured graph in the page that it wrote."""
    tab = Tab(browser, height=900)
    tab.page.add_init_script(WATCH)
    wait_until_idle()
    start = time.time()
    subprocess.run([sys.executable, "-m", "shapeviz", "html", model, "-o", target], check=True)
    tab.page.goto(target.as_uri(), wait_until="commit")
    seconds = watched_time(tab.page, "analysedAt") - start
    tab.page.close()
    return seconds


def one_run(server, browser, peers_python, model):
    netron, explorer = (
        time_peer(p, peers_python, model, browser) for p in (NETRON, MODEL_EXPLORER)
    )
    warm = time_notebook(server, browser, model, imported=True)
    cold = time_notebook(server, browser, model, imported=False)
    return {
        "Netron, after imports": netron[1],
        "Model Explorer, after imports": explorer[1],
        "shapeviz graph, after imports": warm[0],
        "Netron, with imports": netron[0],
        "Model Explorer, with imports": explorer[0],
        "shapeviz graph, with imports": cold[0],
        "shapeviz, all analyses, with imports": cold[1],
        "`shapeviz html`, then the page": time_saved_page(browser, model, server.folder / "m.html"),
    }


def main(peers_python, *models):
    columns = {}
    with chromium("--enable-unsafe-swiftshader") as browser, jupyter() as server:
        for name in models or MODELS:
            model = corpus.model_path(name)
            runs = [one_run(server, browser, peers_python, model) for _ in range(RUNS)]
            columns[name] = {row: statistics.median(run[row] for run in runs) for row in runs[0]}
    print("| Seconds |", " | ".join(columns), f"|\n|---|{'--:|' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(f"{column[row]:.2f}" for column in columns.values()), "|")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
