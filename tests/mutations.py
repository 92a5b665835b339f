"""Small models, and seeded ways to damage them."""

import numpy as np
from google.protobuf.message import Message
from onnx import helper, numpy_helper

from tests.models import text_model
from tests.reading.builders import FUNCTION, add_external


def with_odd_constants():
    model = text_model(
        "g (float[n,4] x) => (y, z, t) { a = Add(x, s)  y = Mul(a, e)  z = Identity(q) }",
        q=np.ones(1100, np.int8),
        t=np.array(["a", "b"], object),
    )
    parts = numpy_helper.from_array(np.float32([7]), "s"), numpy_helper.from_array(np.int64([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [4]))
    return add_external(model, "e", "absent.bin", 4, offset=0, length=16)


MODELS = {
    "convolution": text_model(
        """g (float[n,8,h,4] x) => (float[?,?] y) <int64[2] to = {0, -1}, float k = {2}> {
            [conv] c = Conv<strides = [1, 1]>(x, w)  m = Mul(c, k)  s = Add(m, x)  r = Relu(s)
            t = Transpose<perm = [0, 2, 3, 1]>(r)  y = Reshape(t, to)
        }""",
        w=np.ones((8, 8, 1, 1), np.float32),
    ),
    "control flow": text_model(
        f"""g (float[n] x, bool c, int64 m) => (float[n] y) {{
            a = local.F<rate = 0.5>(x, c)
            y = Loop(m, c, a) <body = b (int64 i, bool go, float[n] v) => (bool on, float[n] w) {{
                on = Not(go)  w = local.F(v, go)
            }}>
        }}
        {FUNCTION} F <rate> (i, f) => (o) {{
            k = Constant<value_floats = [2.0]>()
            o = If(f) <then_branch = t () => (u) {{ u = Elu<alpha: float = @rate>(i) }},
                       else_branch = e () => (d) {{ d = Sub(k, i) }}>
        }}"""
    ),
    "constants": with_odd_constants(),
}


def with_bytes_changed(model, rng):
    data = bytearray(model.SerializeToString())
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data))
        data[at] = rng.choice([rng.randrange(256), data[at] ^ 1 << rng.randrange(8), 0, 255])
    return data


def with_fields_changed(model, rng):
    """Unlike most changes of bytes, these still parse."""
    messages = [type(model).FromString(model.SerializeToString())]
    for message in messages:
        for field, value in message.ListFields():
            if field.message_type:
                messages += [value] if isinstance(value, Message) else value
    for message in rng.sample(messages, rng.choice([1, 2, 3])):
        field, value = rng.choice(message.ListFields() or [(message.DESCRIPTOR.fields[0], None)])
        is_list = hasattr(value, "append")
        item = value[0] if is_list else value
        options = {
            int: [0, 1, 7, 99],
            str: ["", "x", "y", "If", "Constant", "F"],
            bytes: [b"", b"1"],
        }
        if field.type == field.TYPE_INT64:
            options[int] += [-1, 2**62]
        if field.enum_type or type(item) not in options or rng.random() < 0.2:
            if is_list and rng.random() < 0.5:
                value.append(item)
            else:
                message.ClearField(field.name)
        elif is_list:
            value[rng.randrange(len(value))] = rng.choice(options[type(item)])
        else:
            setattr(message, field.name, rng.choice(options[type(item)]))
    return messages[0].SerializeToString()
