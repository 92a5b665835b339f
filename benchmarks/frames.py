"""Time between frames while the explorer pans, zooms, recolours and plays, and to open a group.

Usage: python -m benchmarks.frames [MODEL ...]
"""

import statistics
import sys
import tempfile
from pathlib import Path

import shapeviz
from benchmarks.scale import blocks
from tests import corpus
from tests.browser.driver import Tab, chromium

# Each action runs once a frame, through the same events and buttons that a user has.
_MEASURE = """async (root, action) => {
  const {state, graph} = root.shapeviz, canvas = graph.canvas;
  const button = (name) => [...root.querySelectorAll("button")].find(
    (item) => item.textContent === name || item.title === name);
  const act = {
    pan: (n) => { graph.camera.pan(n % 40 < 20 ? 6 : -6, 1); state.changed(); },
    zoom: (n) => canvas.dispatchEvent(
      new WheelEvent("wheel", {deltaY: n % 40 < 20 ? -6 : 6, ctrlKey: true})),
    recolour: (n) => button(["Placement", "Dim class", "Buffer"][n % 3]).click(),
    step: () => button("Step forward").click(),
  }[action];
  const gaps = [];
  let last = await new Promise(requestAnimationFrame);
  for (let n = 0; n < 180; n++) {
    act(n);
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""
_OPEN_EACH = """async (root) => {
  const {state, graph} = root.shapeviz, times = [];
  for (let group = state.shown.view.parents.length - 1; group >= 0; group--) {
    const start = performance.now();
    state.open(group);
    do await new Promise(requestAnimationFrame); while (state.shown.group !== group);
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times;
}"""
ACTIONS = ("pan", "zoom", "recolour", "step")


def main(*names):
    print("| Model | " + " | ".join(f"{action}: mean, p95" for action in ACTIONS), end=" | ")
    print(f"slowest group to open |\n|---|{'--:|' * (len(ACTIONS) + 1)}")
    models = {name: corpus.model_path(name) for name in names or ["piper"]}
    models |= {} if names else {"10,000 nodes": blocks(10_000)}
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        for name, model in models.items():
            tab = Tab(browser, height=1000)
            view = tab.open_file(shapeviz.load(model).save_html(Path(folder, "m.html")))
            tab.page.wait_for_timeout(1000)
            slowest = max(view.root.evaluate(_OPEN_EACH))
            runs = (view.root.evaluate(_MEASURE, action) for action in ACTIONS)
            cells = (
                f"{statistics.mean(g):.1f}, {statistics.quantiles(g, n=20)[-1]:.1f}" for g in runs
            )
            print(f"| {name} |", " | ".join(cells), f"| {slowest:.0f} |")
            tab.page.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
