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

PACKING_EFFORT = 6_000_000
"""Comparisons that the tight plan may spend on bettering largest-first: about half a second."""

PACKING_PAIRS = 5_000_000
"""Pairs of buffers that are live together, past which the tight plan keeps a best-fit packing."""

FORMULA_SIZE = 100
"""Symbols and operations in one dim's formula. A larger one is named, and worked out per size."""

TRACKED_ELEMENTS = 64
"""Elements of a tensor whose values shape inference follows."""

RANDOM_INPUT_BYTES = 2**30
"""Size of one input that is made up in order to run a model."""

LOG_BYTES = 2**30
"""Size of a log, a profile or a recording, once it is decompressed."""

ONE_FILE_BYTES = 2**31 - 2**24
"""Size of a written model, past which its weights go to a second file. Protobuf stops at 2 GiB."""
