"""Drive Chromium and a real Jupyter server. Tests, benchmarks and the pictures all use this."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = int(os.environ.get("SHAPEVIZ_PATIENCE_MS", 90_000))
expect.set_options(timeout=PATIENCE_MS)

_QUIET_LAB = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}


@contextlib.contextmanager
def chromium(*flags):
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        raise RuntimeError("Install Chromium, or set CHROMIUM to its path.")
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[offline, *flags])
        yield browser
        browser.close()


class Tab:
    """A page that notes its console's errors and every request that would leave the machine."""

    def __init__(self, browser, dark=False, width=1400, height=1250, **options):
        self.dark, self.errors, self.outside = dark, [], []
        self.page = browser.new_page(
            viewport={"width": width, "height": height},
            color_scheme="dark" if dark else "light",
            **options,
        )
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        self.page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        local = ("http://127.0.0.1:", "file:", "blob:", "data:")
        self.page.on("request", lambda r: r.url.startswith(local) or self.outside.append(r.url))

    def open_file(self, path):
        self.page.goto(Path(path).absolute().as_uri())
        return self.explorer().analysed()

    def explorer(self, index=0):
        return ExplorerView(self.page.locator(".shapeviz").nth(index))

    def run(self, command):
        """Run one of JupyterLab's commands, without waiting for the cells that it starts."""
        self.page.evaluate("name => void window.jupyterapp.commands.execute(name)", command)

    def run_cell(self, index):
        self.page.locator(".jp-Notebook .jp-Cell .jp-InputPrompt").nth(index).click()
        self.run("notebook:run-cell")

    def output(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-OutputArea")


class ExplorerView:
    def __init__(self, root):
        self.root, self.page = root, root.page
        self.frame = root.locator("xpath=..")
        self.graph = root.locator(".sv-graph > canvas").first
        self.timeline = root.locator(".sv-plot > canvas").last

    def __getitem__(self, part):
        return self.root.locator(f".sv-{part}")

    def analysed(self):
        expect(self.root).to_have_attribute("data-shapeviz-analysed", "")
        return self

    def press(self, label):
        self.root.get_by_role("button", name=label, exact=True).first.click()
        self.settle()

    def settle(self):
        """Wait for the level that was asked for, and for the camera to rest."""
        self.root.evaluate(
            """async ({shapeviz: {state, graph}}) => {
                do for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
                while (state.wantedGroup !== null || state.goal || graph.camera.isGliding);
            }"""
        )

    def boxes(self):
        """What the last frame drew."""
        self.settle()
        return self.root.evaluate(
            """({shapeviz: {graph: {picture, camera}}}) => picture.level.boxes.map((box, at) => ({
                ...box,
                screen: camera.onScreen(box.at),
                colours: picture.marks?.boxes[at].mix.map(
                    ({entry}) => `${entry.label} ${entry.note}`.trim()),
                tag: picture.marks?.boxes[at].tag,
                copies: picture.marks?.boxes[at].copies,
                matches: picture.matches?.[at],
                running: picture.running.has(at),
                selected: picture.selected.has(at),
            }))"""
        )

    def labels(self):
        """The shapes and copies written on edges."""
        self.settle()
        return self.root.evaluate(
            """({shapeviz: {graph}}) =>
                graph.picture.labels.map((l) => l.copy || l.pieces.map((p) => p.text).join(""))"""
        )

    def click_box(self, title):
        x, y, width, height = next(box["screen"] for box in self.boxes() if box["title"] == title)
        self.graph.click(position={"x": x + width / 2, "y": y + height / 2})
        self.settle()


class Jupyter:
    def __init__(self, folder, address, token, runtime):
        self.folder, self.address, self.token, self._runtime = folder, address, token, runtime

    def start_page(self):
        """What the server would have opened in the user's browser."""
        return "".join(path.read_text() for path in self._runtime.glob("*-open.html"))

    def write(self, cells):
        name = f"{secrets.token_hex(3)}.ipynb"
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        cells = list(map(nbformat.v4.new_code_cell, cells))
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.folder / name)
        return name

    def open(self, tab, name, app="lab"):
        """`app` is `lab`, or `notebooks` for Notebook 7. Returns once the kernel is idle."""
        route = f"lab/workspaces/{secrets.token_hex(3)}/tree" if app == "lab" else app
        tab.page.goto(f"{self.address}{route}/{name}?token={self.token}")
        tab.page.wait_for_function(
            """() => window.jupyterapp?.shell.currentWidget
                ?.sessionContext?.session?.kernel?.status === "idle" """
        )
        tab.page.evaluate("async () => void (await window.jupyterapp.restored)")
        if app == "lab":
            tab.page.evaluate("() => window.jupyterapp.shell.collapseLeft()")

    def stop_kernels(self, tab):
        headers = {"Authorization": f"token {self.token}"}
        requests = tab.page.context.request
        for session in requests.get(f"{self.address}api/sessions", headers=headers).json():
            requests.delete(f"{self.address}api/sessions/{session['id']}", headers=headers)


@contextlib.contextmanager
def jupyter(command=(sys.executable, "-m", "jupyterlab"), folder=None):
    """A server on the loopback address, with settings of its own. Its theme follows the tab's."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home, token = Path(scratch), secrets.token_hex(16)
        folder = folder or home / "work"
        folder.mkdir(exist_ok=True)
        settings = _QUIET_LAB | {"@jupyterlab/apputils-extension/themes": {"adaptive-theme": True}}
        for plugin, values in settings.items():
            path = home / "settings" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        folders = {
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "IPYTHONDIR": "ipython",
        }
        options = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            f"--IdentityProvider.token={token}",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.extension_manager=readonly",
        ]
        environment = os.environ | {key: str(home / name) for key, name in folders.items()}
        with (home / "log").open("w") as log:
            server = subprocess.Popen(
                [*command, *options], cwd=folder, env=environment, stdout=log, stderr=log
            )
        try:
            yield Jupyter(folder, _address(server, home), token, home / "runtime")
        finally:
            server.terminate()
            server.wait()


def _address(server, home):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        if "is running at" in (home / "log").read_text():
            return json.loads(next((home / "runtime").glob("jpserver-*.json")).read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError(f"Jupyter did not start:\n{(home / 'log').read_text()}")
