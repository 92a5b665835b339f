"""The worker process: one JSON request a line on stdin, one JSON reply a line on stdout.

It is run as a script, perhaps by another environment's Python, so it imports only the standard
library and onnxruntime.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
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


_JOBS: dict[str, Callable[[Any, Request], Request]] = {
    job.__name__: job for job in (version, partitioned_graph, executed_graph)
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
        reply: Request = {"absent": absent}
        if absent is None:
            try:
                reply = _JOBS[request["job"]](ort, request)
            except Exception as error:  # ORT's exception classes share no narrower base.
                reply = {"error": str(error) or type(error).__name__}
            reply["ort_version"] = ort.__version__
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
