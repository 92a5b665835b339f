"""Write the part of ORT's operator schemas that kernel look-up needs. Usage: dump_schemas.py OUT"""

import json
import sys
from pathlib import Path

from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema


def row(schema):
    return {
        "domain": schema.domain,
        "op": schema.name,
        "since": schema.since_version,
        "inputs": [[formal.typeStr, formal.name] for formal in schema.inputs],
        "outputs": [[formal.typeStr, formal.name] for formal in schema.outputs],
    }


if __name__ == "__main__":
    rows = sorted(
        map(row, get_all_operator_schema()), key=lambda r: (r["domain"], r["op"], r["since"])
    )
    lines = ",\n".join(json.dumps(item, separators=(",", ":")) for item in rows)
    Path(sys.argv[1]).write_text(f"[\n{lines}]\n")
