"""Time Netron and Model Explorer from a new process to the graph drawn in an open browser."""

import re
import socket
import subprocess
import time
from dataclasses import dataclass

import psutil

# Two frames after a condition first holds, the frame that showed it is done.
_WATCHER = """(function watch() {
  if (!(%s)) return void setTimeout(watch, 5);
  requestAnimationFrame(() => requestAnimationFrame(() => { window.%s = Date.now() / 1000; }));
})();"""


def watcher(condition, name):
    return _WATCHER % (condition, name)


def wait_until_idle():
    """So that no clock counts what is left of the run before, or of the browser's start."""
    for _ in range(40):
        if psutil.cpu_percent(interval=0.5) < 15:
            return


def watched_time(page, name):
    return page.wait_for_function(f"() => window.{name}", polling=100, timeout=180_000).json_value()


@dataclass(frozen=True)
class Peer:
    server: str
    """Python that is given the model and a port. It prints READY, the time and a URL's path."""
    prepare: str
    drawn: str


NETRON = Peer(
    server="""
import sys, time
import netron
print("READY", time.time(), "/")
netron.start(sys.argv[1], address=("127.0.0.1", int(sys.argv[2])), browse=False)
netron.wait()
""",
    # A returning user's page: no consent dialog, no country look-up and no telemetry.
    prepare='document.cookie = "consent=1"; navigator.sendBeacon = () => true;',
    drawn='document.body?.classList.contains("default") && document.querySelector(".graph-node")',
)

MODEL_EXPLORER = Peer(
    # Its check for updates has no switch, so it is replaced.
    server="""
import sys, time
import model_explorer, model_explorer_onnx.main
from model_explorer import server
imported = time.time()
assert hasattr(server, "_check_new_version")
server._check_new_version = lambda *args, **kwargs: {"version": ""}
config = model_explorer.config().add_model_from_path(sys.argv[1])
print("READY", imported, "/?data=" + config.to_url_param_value())
server.start(host="127.0.0.1", port=int(sys.argv[2]), config=config,
    extensions=["model_explorer_onnx"], no_open_in_browser=True, skip_health_check=True)
""",
    # It draws with WebGL, and leaves nothing in the page to wait for.
    prepare="""
localStorage.setItem("model_explorer_settings", JSON.stringify({show_welcome_card: false}));
for (const name of ["drawArraysInstanced", "drawElementsInstanced"]) {
  const draw = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...args) {
    if (args.at(-1) > 1) window.instancesDrawn = true;
    return draw.apply(this, args);
  };
}""",
    drawn="window.instancesDrawn",
)


def time_peer(peer, python, model, browser):
    """Seconds to the graph on screen: counting imports, and after them."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.context.route(re.compile(rf"^(?!http://127\.0\.0\.1:{port}/)"), lambda r: r.abort())
    page.add_init_script(peer.prepare + watcher(peer.drawn, "drawnAt"))
    wait_until_idle()
    start = time.time()
    command = [python, "-u", "-c", peer.server, str(model), str(port)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            _, imported, path = next(ln for ln in server.stdout if ln.startswith("READY ")).split()
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.005)
            page.goto(f"http://127.0.0.1:{port}{path}", wait_until="commit")
            drawn = watched_time(page, "drawnAt")
        finally:
            server.kill()
            page.close()
    return drawn - start, drawn - float(imported)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
