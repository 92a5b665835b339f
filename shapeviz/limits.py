"""Sizes past which input is refused. Each is far above what real models need."""

NODES = 2_000_000
"""Nodes in a model, subgraphs included, once its functions are expanded."""

NESTING = 30
"""Depth of subgraphs, and of function calls. Protobuf itself parses only about 32 subgraphs."""

EXPANDED_BYTES = 2**30
"""Size of the nodes that a model's functions expand to, without their weights."""

ORT_SECONDS = 300
"""Time that ONNX Runtime gets for one job, constant folding included."""

ORT_MEMORY_SHARE = 0.75
"""Share of the free memory that ONNX Runtime may take for one job."""
