"""A rewrite of CAM++'s ONNX graph that gives the same embeddings sooner, and loads in half the time.

Each of its layers averages segments of 100 frames, spreads the averages back over the frames, and computes a gate for
every frame. All the frames of a segment get the same gate, so the rewrite computes it once. That needs whole segments.

An ONNX file is a protocol buffer. The few fields that matter are read here, which spares users the `onnx` package.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

SEGMENT = 100
CONSTANTS = {
    "in_segments": np.array([0, 0, -1, SEGMENT], "<i8"),  # Reshape keeps a dimension that is given as 0.
    "in_gates": np.array([0, 0, -1, 1], "<i8"),
    "in_frames": np.array([0, 0, -1], "<i8"),
    "segment_weights": np.full((SEGMENT, 1), 1 / SEGMENT, "<f4"),
}
# The numbers of fields in onnx.proto: of a model, a graph, a node, and a tensor.
GRAPH = 7
NODE, INITIALIZER, GRAPH_OUTPUT = 1, 5, 12
INPUT, OUTPUT, OPERATOR = 1, 2, 4
DIMS, DATA_TYPE, NAME, RAW_DATA = 1, 2, 8, 9
DATA_TYPES = {"f": 1, "i": 7}

Field = tuple[int, int | bytes]


class Node(NamedTuple):
    operator: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    stored: bytes = b""  # as it was read, with its attributes

    @classmethod
    def read(cls, stored: bytes) -> Node:
        fields = list(_fields(stored))
        operator, inputs, outputs = ([*map(bytes.decode, _values(fields, key))] for key in (OPERATOR, INPUT, OUTPUT))
        return cls(operator[0], inputs, outputs, stored)

    def encode(self) -> bytes:
        names = {OPERATOR: [self.operator], INPUT: self.inputs, OUTPUT: self.outputs}
        return self.stored or _message([(key, name.encode()) for key in names for name in names[key]])


def with_gates_by_segment(model: bytes) -> bytes | None:
    """None for another kind of network. This goes by the order of operators alone, so compare the embeddings."""
    fields = list(_fields(model))
    [graph] = (list(_fields(stored)) for stored in _values(fields, GRAPH))
    nodes = list(_by_segment([Node.read(stored) for stored in _values(graph, NODE)]))
    if all(node.stored for node in nodes):
        return None
    needed = {_values(list(_fields(output)), 1)[0].decode() for output in _values(graph, GRAPH_OUTPUT)}
    kept: list[Field] = []
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            needed.update(node.inputs)
            kept.append((NODE, node.encode()))
    constants = [(INITIALIZER, _tensor(name, array)) for name, array in CONSTANTS.items()]
    rewritten = _message([*reversed(kept), *constants, *(field for field in graph if field[0] != NODE)])
    return _message([(key, rewritten if key == GRAPH else value) for key, value in fields])


def without_last_relu(model: bytes) -> bytes:
    fields = list(_fields(model))
    [graph] = (list(_fields(stored)) for stored in _values(fields, GRAPH))
    last = _values(graph, NODE)[-1]
    if (node := Node.read(last)).operator != "Relu":
        return model
    identity = Node("Identity", node.inputs, node.outputs).encode()
    rewritten = _message([(key, identity if value is last else value) for key, value in graph])
    return _message([(key, rewritten if key == GRAPH else value) for key, value in fields])


def _by_segment(nodes: Sequence[Node]) -> Iterator[Node]:
    makers = {name: node for node in nodes for name in node.outputs}
    by_segment: set[str] = set()  # the tensors that now have a column for each segment, not for each frame
    for node in nodes:
        made_by, out = [makers[name].operator for name in node.inputs if name in makers], node.outputs[0]
        if node.operator == "Add" and made_by == ["ReduceMean", "Slice"]:
            mean = node.inputs[0]
            yield Node("Reshape", [makers[mean].inputs[0], "in_segments"], [f"{out}/segments"])
            yield Node("MatMul", [f"{out}/segments", "segment_weights"], [f"{out}/columns"])
            yield Node("Reshape", [f"{out}/columns", "in_frames"], [f"{out}/means"])
            yield Node("Add", [mean, f"{out}/means"], [out])
            by_segment.add(out)
        elif node.operator == "Mul" and node.inputs[1] in by_segment:
            yield Node("Reshape", [node.inputs[0], "in_segments"], [f"{out}/segments"])
            yield Node("Reshape", [node.inputs[1], "in_gates"], [f"{out}/gates"])
            yield Node("Mul", [f"{out}/segments", f"{out}/gates"], [f"{out}/gated"])
            yield Node("Reshape", [f"{out}/gated", "in_frames"], [out])
        else:
            yield node
            if by_segment.intersection(node.inputs):
                by_segment.add(out)


def _tensor(name: str, array: Array) -> bytes:
    dims, kind = [(DIMS, size) for size in array.shape], DATA_TYPES[array.dtype.kind]
    return _message([*dims, (DATA_TYPE, kind), (NAME, name.encode()), (RAW_DATA, array.tobytes())])


def _values(fields: Sequence[Field], wanted: int) -> list[bytes]:
    return [value for key, value in fields if key == wanted and isinstance(value, bytes)]


def _fields(message: bytes) -> Iterator[Field]:
    """A model, a graph and a node hold only whole numbers, and bytes that follow their length."""
    position = 0

    def number() -> int:
        nonlocal position
        start = position
        while message[position] >= 128:
            position += 1
        position += 1
        return sum((byte & 127) << 7 * place for place, byte in enumerate(message[start:position]))

    while position < len(message):
        (key, has_bytes), value = divmod(number(), 8), number()
        yield key, message[position : (position := position + value)] if has_bytes else value


def _message(fields: Sequence[Field]) -> bytes:
    def number(value: int) -> bytes:
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)

    return b"".join(
        number(8 * key) + number(value) if isinstance(value, int) else number(8 * key + 2) + number(len(value)) + value
        for key, value in fields
    )
