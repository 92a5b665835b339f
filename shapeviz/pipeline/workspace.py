"""One model's graphs: the file's, the one that ORT partitions, and the one that it runs."""

from __future__ import annotations

import contextlib
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import onnx

from shapeviz.analysis.origins import Origins, identity_origins, trace_origins
from shapeviz.errors import OrtError
from shapeviz.findings import Finding
from shapeviz.graph import Network
from shapeviz.pipeline.cache import Cache
from shapeviz.reading.build import build_network
from shapeviz.reading.functions import inlined
from shapeviz.reading.source import Source
from shapeviz.reading.weights import WeightFiles
from shapeviz.runtime.client import INSTALL_HINT, OrtAbsentError
from shapeviz.runtime.graphs import optimise
from shapeviz.runtime.prefolding import prefolded
from shapeviz.runtime.standin import write_standin
from shapeviz.settings import Settings

NO_FILES = WeightFiles(None, None)
"""For a graph that ORT made of the stand-in: its weights are zeros, and not to be shown."""


@dataclass(frozen=True, eq=False)
class RuntimeGraph:
    """A graph that ORT made or, where it could not, the file's own with the reason."""

    origins: Origins
    ort_version: str | None
    """None if ORT made no graph, and this is the file's, unoptimised."""
    findings: tuple[Finding, ...] = ()

    @property
    def network(self) -> Network:
        return self.origins.derived


class _Request(NamedTuple):
    job: Literal["partitioned_graph", "executed_graph"]
    level: str
    overrides: tuple[tuple[str, int], ...]


class Workspace:
    """Methods may be called from any thread.

    Attributes:
        cache: For stages that do not depend on sizes. They last as long as the model.
        recent: For stages that do. Only the latest are kept, since a slider makes many.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.cache = Cache()
        self.recent = Cache(most=32)

    def read(self) -> tuple[onnx.ModelProto, WeightFiles]:
        """The model as the file has it, functions unexpanded and weights left on disk."""
        return self.cache.get("read", self.source.read)

    @property
    def network(self) -> Network:
        """The file's graph, with its functions expanded."""
        proto, files = self.read()
        return self.cache.get("network", lambda: build_network(inlined(proto), files))

    def standin(self, prefold: bool = False) -> Path:
        def write() -> Path:
            proto, files = self.read()
            if proto.functions:
                _ = self.network  # Refuses a runaway expansion before ORT tries it.
            model = prefolded(proto, self.network) if prefold else proto
            if prefold and model is proto:
                return self.standin()
            target = self.source.scratch / ("prefolded.onnx" if prefold else "standin.onnx")
            write_standin(model, files, target)
            return target

        return self.cache.get(("standin", prefold), write)

    def unoptimised(self, why: OrtError | None = None) -> RuntimeGraph:
        origins = self.cache.get("identity", lambda: identity_origins(self.network))
        return RuntimeGraph(origins, None, (_unoptimised_finding(why),) if why else ())

    def partitioned(self, settings: Settings) -> RuntimeGraph:
        """The graph that providers choose their nodes from. Later passes follow partitioning."""
        return self._optimised(_partitioning(settings))

    def executed(self, settings: Settings) -> RuntimeGraph:
        """The graph that a CPU session runs."""
        graph = self._optimised(request := _execution(settings))
        # A session cannot save 2 GB of folded weights. It would add only its casts around float16.
        is_final = graph.ort_version or request.job == "partitioned_graph"
        return graph if is_final else self.partitioned(settings)

    def start_ort(self, settings: Settings) -> None:
        """Have ORT make the graphs for these settings, while this process goes on.

        The threads only wait. Two that built graphs at once would evict each other from the
        processor's cache, and hold up the first answer until the second is done.
        """

        def quietly(request: _Request) -> None:
            with contextlib.suppress(Exception):  # The analysis that waits raises it again.
                self._reply(request)

        requests = [_partitioning(settings)]
        requests += [_execution(settings)] if settings.memory_provider == "cpu" else []
        for request in requests:
            threading.Thread(target=quietly, args=(request,), daemon=True).start()

    def from_ort(self, proto: onnx.ModelProto, ort_version: str) -> RuntimeGraph:
        """Join a graph that ORT saved to the file's."""
        _drop_folded_inputs(proto, self.network)
        origins = trace_origins(self.network, build_network(proto, NO_FILES))
        return RuntimeGraph(origins, ort_version)

    def _optimised(self, request: _Request) -> RuntimeGraph:
        def join() -> RuntimeGraph:
            reply = self._reply(request)
            return self.unoptimised(reply) if isinstance(reply, OrtError) else self.from_ort(*reply)

        return self.cache.get(request, join)

    def _reply(self, request: _Request) -> tuple[onnx.ModelProto, str] | OrtError:
        def ask() -> tuple[onnx.ModelProto, str] | OrtError:
            job, level, overrides = request
            try:
                standin = self.standin(prefold=(job, level) == ("partitioned_graph", "basic"))
                return optimise(job, standin, level, overrides)
            except OrtError as error:
                return error.with_traceback(None)

        return self.cache.get(("reply", request), ask)


def _partitioning(settings: Settings) -> _Request:
    level = "disabled" if settings.level == "disabled" else "basic"
    overrides = tuple(dict(settings.free_dimension_overrides).items())
    return _Request("partitioned_graph", level, overrides)


def _execution(settings: Settings) -> _Request:
    request = _partitioning(settings)._replace(level=settings.level)
    # From the extended level up, ORT's compiler saves the finished graph, and writes no weights.
    is_compiled = settings.level in ("extended", "all")
    return request if is_compiled else request._replace(job="executed_graph")


def _drop_folded_inputs(proto: onnx.ModelProto, file: Network) -> None:
    """Under IR version 3, ORT's saved graph still lists the weights that it folded away."""
    kept = {*file.inputs, *(tensor.name for tensor in proto.graph.initializer)}
    for index in reversed(range(len(proto.graph.input))):
        if proto.graph.input[index].name not in kept:
            del proto.graph.input[index]


def _unoptimised_finding(why: OrtError) -> Finding:
    text = f"This is the file's own graph, unoptimised. {why}"
    if isinstance(why, OrtAbsentError):
        return Finding("ort_absent", "warning", text, f"{INSTALL_HINT}, and load the model again.")
    remedy = "Mend what ORT names, or use a release of ORT that loads this model."
    return Finding("ort_refused", "warning", text, remedy)
