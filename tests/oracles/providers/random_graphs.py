"""Seeded graphs that mix what the placement rules turn on: shapes, Casts, float16 and functions."""

import random

import onnx

_TYPES = {"float": 1, "float16": 10, "int64": 7, "int32": 6, "double": 11}
_FLOATS = ("float", "float16")
_UNARY = ("Neg", "Abs", "Identity")
_ON_FLOATS = ("Relu", "Tan", "Hardmax", "Softmax", "HardSwish", "Mish", "Sigmoid", "Sqrt")


def random_graph(seed):
    """Every tensor is a vector, so that any two of one type can meet."""
    pick = random.Random(seed)
    values = {"x": "float", "h": "float16", "k": "int64"}
    lines = ["k = Constant<value_ints=[1]>()"]
    lines += [
        _line(pick, values, f"v{number}", nests=True) for number in range(pick.randint(3, 12))
    ]
    body = "\n".join(lines)
    ends = [name for name in values if name[0] == "v" and f"{name}," not in body.replace(")", ",")]
    outputs = ", ".join(f"{values[name]}[?] {name}" for name in ends)
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 18]>'
        f"g (float[N] x, float16[N] h, bool c) => ({outputs}) {{ {body} }}"
    )


def _line(pick, values, name, nests):
    source = pick.choice(list(values)[-4:])
    kind = values[source]
    other = pick.choice([value for value in values if values[value] == kind])
    choice = pick.choice(
        ["cast", "cast", "shape", "unary", "float", "float", "binary", "host", "if"]
    )
    if choice == "cast":
        kind = pick.choice(list(_TYPES))
        call = f"Cast<to={_TYPES[kind]}>({source})"
    elif choice == "shape":
        kind, call = "int64", f"Shape({source})"
    elif choice == "float" and kind in _FLOATS:
        call = f"{pick.choice(_ON_FLOATS)}({source})"
    elif choice == "binary":
        op_type = pick.choice(["Add", "Mul", "Mean" if kind in _FLOATS else "Sub"])
        call = f"{op_type}({source}, {other})"
    elif choice == "host" and kind == "int64" and source != "k":
        kind, call = "float", f"Expand(x, {source})"
    elif choice == "if" and nests:
        branches = (_branch(pick, dict(values), f"{name}{side}", kind) for side in "te")
        call = "If(c) <then_branch = {}, else_branch = {}>".format(*branches)
    else:
        call = f"{pick.choice(_UNARY)}({source})"
    values[name] = kind
    return f"{name} = {call}"


def _branch(pick, values, name, kind):
    first = _line(pick, values, f"{name}0", nests=False)
    return (
        f"{name} () => ({kind}[?] {name}1) {{ {first} {name}1 = Cast<to={_TYPES[kind]}>({name}0) }}"
    )
