"""Faults are played by a stand-in for the onnxruntime package, in a real worker process."""

import _thread
import contextlib
import multiprocessing
import subprocess
import sys
import threading
import time

import psutil
import pytest

from shapeviz import limits
from shapeviz.errors import OrtError
from shapeviz.pipeline.workspace import Workspace
from shapeviz.reading.source import Source
from shapeviz.runtime import client
from shapeviz.settings import Settings
from tests.models import text_model

RELU = "g (float[n] x) => (float[n] y) { y = Relu(x) }"
FAKE = """
import os, pathlib, time
__version__ = "0.0"
def disable_telemetry_events(): pass
def set_default_logger_severity(level): pass
def get_available_providers():
    pathlib.Path(__file__).with_name("pid").write_text(str(os.getpid()))
    {}
"""


@pytest.fixture
def fake_ort(tmp_path, monkeypatch):
    def install(code):
        (tmp_path / "onnxruntime.py").write_text(code)

    client.stop_workers()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    yield install
    client.stop_workers()


def worker_pid(folder):
    deadline = time.monotonic() + 30
    while not ((folder / "pid").exists() and (pid := (folder / "pid").read_text())):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return int(pid)


def test_a_crash_is_an_error_and_the_next_job_works(fake_ort):
    fake_ort(FAKE.format("os._exit(7)"))
    with pytest.raises(OrtError, match=r"crashed \(exit status 7\)"):
        client.run_job("version")

    fake_ort(FAKE.format("return ['fine']"))
    assert client.run_job("version")["providers"] == ["fine"]


def test_a_hang_is_stopped(fake_ort, tmp_path, monkeypatch):
    fake_ort(FAKE.format("time.sleep(600)"))
    monkeypatch.setattr(limits, "ORT_SECONDS", 2)

    with pytest.raises(OrtError, match="stopped after 2 seconds"):
        client.run_job("version")

    assert not psutil.pid_exists(worker_pid(tmp_path))


def test_an_interrupt_stops_the_job(fake_ort, tmp_path):
    fake_ort(FAKE.format("time.sleep(600)"))
    threading.Thread(target=lambda: (worker_pid(tmp_path), _thread.interrupt_main())).start()

    with pytest.raises(KeyboardInterrupt):
        client.run_job("version")

    assert not psutil.pid_exists(worker_pid(tmp_path))


def test_a_hung_worker_ends_by_itself_when_its_client_is_killed(fake_ort, tmp_path):
    fake_ort(FAKE.format("time.sleep(600)"))
    code = "from shapeviz.runtime.client import *; run_job('version', seconds=1)"
    parent = subprocess.Popen([sys.executable, "-c", code])
    worker = psutil.Process(worker_pid(tmp_path))
    parent.kill()
    parent.wait()

    deadline = time.monotonic() + 20
    with contextlib.suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_folding_that_fills_the_memory_leaves_the_files_own_graph(monkeypatch):
    monkeypatch.setattr(limits, "ORT_MEMORY_SHARE", 300e6 / psutil.virtual_memory().available)
    fills = " ".join(
        f"c{n} = ConstantOfShape<value = float[1] {{{n + 1}}}>(size)  x{n + 1} = Sub(c{n}, x{n})"
        for n in range(16)
    )
    model = text_model(f"g (float x0) => (float[?] x16) <int64[1] size = {{25000000}}> {{{fills}}}")

    graph = Workspace(Source(model)).partitioned(Settings())

    assert graph.ort_version is None
    assert len(graph.network.nodes) == 32
    assert "of memory" in graph.findings[0].text


def test_without_ort_the_files_graph_serves_and_says_how_to_install_it(fake_ort):
    fake_ort("raise ImportError('No module named onnxruntime')")
    workspace = Workspace(Source(text_model(RELU)))

    graph = workspace.executed(Settings())

    assert graph.network is workspace.network
    assert [finding.code for finding in graph.findings] == ["ort_absent"]
    assert "pip install onnxruntime" in graph.findings[0].remedy


def test_what_the_environment_prints_is_not_taken_for_a_reply(fake_ort, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; os.write(1, b'caf\\xe9\\n')")
    fake_ort(FAKE.format("print('{}', flush=True); return [os.environ['ORT_DISABLE_TELEMETRY']]"))

    assert client.run_job("version")["providers"] == ["1"]


def test_a_worker_is_used_again(fake_ort):
    fake_ort(FAKE.format("return [os.getpid()]"))

    assert client.run_job("version") == client.run_job("version")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks by default.")
def test_a_forked_process_starts_workers_of_its_own(fake_ort):
    fake_ort(FAKE.format("return [os.getpid()]"))
    own = client.run_job("version")

    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(client.run_job, ["version"]).get(30) != own
    assert client.run_job("version") == own


def test_a_refusal_gives_orts_reason_without_our_paths():
    workspace = Workspace(Source(text_model(RELU.replace("Relu", "local.Mystery"))))

    (finding,) = workspace.executed(Settings()).findings

    assert finding.code == "ort_refused"
    assert "Mystery" in finding.text
    assert str(workspace.source.scratch) not in finding.text
    assert "ONNXRuntimeError" not in finding.text


def test_a_python_that_does_not_exist_is_an_error(tmp_path):
    with pytest.raises(OrtError, match="Cannot start"):
        client.run_job("version", str(tmp_path / "python"))
