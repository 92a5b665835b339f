"""The worker process: one JSON request a line on stdin, one JSON reply a line on stdout.

It is run as a script, perhaps by another environment's Python, so it imports only the standard
library and onnxruntime.
"""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib.util
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

_LEVELS = {
    "disabled": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_CPU = ["CPUExecutionProvider"]
_FATAL_ONLY = 4

Request = dict[str, Any]


def session_options(ort: Any, request: Request) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(
        ort.GraphOptimizationLevel, _LEVELS[request["level"]]
    )
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = 1
    for name, size in request.get("overrides", ()):
        options.add_free_dimension_override_by_name(name, size)
    for key, value in request.get("config", {}).items():
        options.add_session_config_entry(key, value)
    return options


def version(ort: Any, request: Request) -> Request:
    return {"providers": ort.get_available_providers()}


def partitioned_graph(ort: Any, request: Request) -> Request:
    """Save the graph as it is before partitioning, which no provider has shaped yet."""

    def location(name: str, value: Any, external: Any) -> Any:
        size = value.tensor_size_in_bytes()
        is_index = value.data_type() in ("tensor(int32)", "tensor(int64)")
        if size <= request["small_index_bytes" if is_index else "small_bytes"]:
            return None
        return ort.OrtExternalInitializerInfo(request["zeros"], 0, size)

    options = session_options(ort, request)
    ort.ModelCompiler(
        options,
        request["model"],
        graph_optimization_level=options.graph_optimization_level,
        get_initializer_location_func=location,
    ).compile_to_file(request["output"])
    return {}


def executed_graph(ort: Any, request: Request) -> Request:
    """Save the graph that a CPU session would run."""
    options = session_options(ort, request)
    options.optimized_model_filepath = request["output"]
    ort.InferenceSession(request["model"], options, providers=_CPU, enable_fallback=False)
    return {}


def profiled_runs(ort: Any, request: Request) -> Request:
    """Run twice on the CPU, since the second run is the first to use the memory pattern."""
    options = session_options(ort, request)
    options.intra_op_num_threads = 0
    options.enable_mem_reuse = request["reuse"]
    options.enable_mem_pattern = request["pattern"]
    options.enable_profiling = True
    options.profile_file_prefix = request["prefix"]
    session = ort.InferenceSession(request["model"], options, _CPU, enable_fallback=False)
    feeds, failure = _feeds(request), None
    try:
        session.run(None, feeds)
        session.run(None, feeds)
    except Exception as error:  # As in `_serve`.
        failure = str(error)
    return {"profile": session.end_profiling(), "failure": failure}


def outputs(ort: Any, request: Request) -> Request:
    """Run once on the CPU, and save every array in the outputs."""
    import numpy

    def flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, (list, dict)):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from flat(f"{name}[{key}]", item)
        elif value is not None:
            array = numpy.asarray(value)
            yield name, array.astype(str) if array.dtype.kind == "O" else array

    options = session_options(ort, request)
    options.intra_op_num_threads = 0
    options.enable_mem_reuse = request["reuse"]
    session = ort.InferenceSession(request["model"], options, _CPU, enable_fallback=False)
    values = session.run(None, _feeds(request))
    names = [output.name for output in session.get_outputs()]
    arrays = dict(pair for at, name in enumerate(names) for pair in flat(name, values[at]))
    numpy.savez(request["output"], *arrays.values())
    return {"names": list(arrays)}


def _feeds(request: Request) -> Request:
    import numpy  # ORT depends on it.

    with numpy.load(request["feeds"]) as arrays:
        return {name: arrays[f"arr_{at}"] for at, name in enumerate(request["names"])}


def observe(ort: Any, request: Request) -> Request:
    """Create a session with the providers asked for, by short name, and keep all that it logs."""
    names = {_short(name): name for name in ort.get_available_providers()}
    options = session_options(ort, request)
    options.log_severity_level = 0
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    wanted: list[tuple[str, Request]] = [(name, {}) for name in request["providers"]]
    wanted[0] = wanted[0][0], request["options"]
    with _logging_to(ort, request["log"]):
        plugins = {name: _plugin_devices(ort, name) for name, _ in wanted}
        for name, _ in wanted:
            if not (name in names or plugins[name]):
                return {"not_installed": name, "providers": list(names.values())}
        providers = None
        if any(plugins.values()):
            for name, provider_options in wanted:
                if plugins[name]:
                    options.add_provider_for_devices(plugins[name][:1], provider_options)
                elif name != "cpu":
                    options.add_provider(names[name], provider_options)
        else:
            providers = [(names[name], provider_options) for name, provider_options in wanted]
        try:
            session = ort.InferenceSession(
                request["model"], options, providers, enable_fallback=False
            )
        except Exception as error:
            # A provider's reason may follow a screenful of C++ template arguments.
            raise RuntimeError(re.sub(r"\[with .*?\] (?=\[)", "", str(error))) from error
    # A deployment's ORT may be older than this part of the API.
    groups: list[Any] = getattr(session, "get_provider_graph_assignment_info", list)()
    return {
        "providers": session.get_providers(),
        "assigned": [(n.op_type, n.name, g.ep_name) for g in groups for n in g.get_nodes()],
    }


def _short(provider: str) -> str:
    return provider.lower().removesuffix("executionprovider")


@functools.cache
def _plugin_devices(ort: Any, name: str) -> list[Any]:
    """The devices of a provider that is installed as the package `onnxruntime-ep-NAME`."""
    if not (name.isidentifier() and importlib.util.find_spec(f"onnxruntime_ep_{name}")):
        return []
    plugin = importlib.import_module(f"onnxruntime_ep_{name}")
    ort.register_execution_provider_library(name, plugin.get_library_path())
    if devices := [d for d in ort.get_ep_devices() if d.ep_name == plugin.get_ep_name()]:
        return devices
    ort.unregister_execution_provider_library(name)
    raise RuntimeError(f"{plugin.get_ep_name()} is installed, but found no device to run on.")


@contextlib.contextmanager
def _logging_to(ort: Any, path: str) -> Iterator[None]:
    """A provider that fails to load says why on the default logger, or on stdout."""
    saved = os.dup(2)
    log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    ort.set_default_logger_severity(0)
    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        yield
    finally:
        sys.stdout.flush()
        ort.set_default_logger_severity(_FATAL_ONLY)
        os.dup2(saved, 1)
        os.dup2(saved, 2)
        os.close(saved)
        os.close(log)


_JOBS: dict[str, Callable[[Any, Request], Request]] = {
    job.__name__: job
    for job in (version, partitioned_graph, executed_graph, profiled_runs, outputs, observe)
}


def _serve() -> None:
    # ORT prints to stdout, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        import onnxruntime as ort

        ort.disable_telemetry_events()
        ort.set_default_logger_severity(_FATAL_ONLY)
        absent = None
    except Exception as error:
        absent = str(error)
    for line in sys.stdin:
        request = json.loads(line)
        # The client stops a job that runs too long. This ends one whose client has been killed.
        faulthandler.dump_traceback_later(2 * request["seconds"], exit=True)
        reply: Request = {"absent": absent}
        if absent is None:
            try:
                reply = _JOBS[request["job"]](ort, request)
            except Exception as error:  # ORT's exception classes share no narrower base.
                reply = {"error": str(error) or type(error).__name__}
            reply["ort_version"] = ort.__version__
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
