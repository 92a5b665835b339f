#!/bin/sh
# Dump the kernel tables again from ORT's binaries. Usage: regenerate_tables.sh SCRATCH_DIR
set -eu
tools=$(cd "$(dirname "$0")" && pwd)
tables="$tools/../../../shapeviz/analysis/tables"
"$tools/setup.sh" "$@"
"$1/python-cuda" "$tools/dump_kernels.py" cpu "$tables/cpu.json"
"$1/python-cuda" "$tools/dump_kernels.py" cuda "$tables/cuda.json"
"$1/python-webgpu" "$tools/dump_kernels.py" webgpu "$tables/webgpu.json"
"$1/python-cuda" "$tools/dump_schemas.py" "$tables/schemas.json"
