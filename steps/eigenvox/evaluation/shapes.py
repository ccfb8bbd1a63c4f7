"""Check parsed JSON or TOML against an example of its shape, so that an error can say where the mistake is."""

from typing import Any

from eigenvox.errors import EigenvoxError
from eigenvox.options import suggestion

NUMBER = int | float
NAMES = {str: "text", dict: "a table of names and values", list: "a list", NUMBER: "a number", bool: "true or false"}


def check_shape(value: Any, shape: Any, where: str, strict: bool = False) -> None:
    """A shape is a type, `[shape]`, `{str: shape}` or `{"key": shape, "optional key?": shape}`.

    An optional key may also be null. Only a strict check refuses keys that the shape does not name.
    """
    kind: Any = type(shape) if isinstance(shape, dict | list) else shape
    if not isinstance(value, kind):
        raise EigenvoxError(f"{where} should be {NAMES[kind]}, not {str(value)[:60]!r}")
    if isinstance(shape, list):
        for number, item in enumerate(value, 1):
            check_shape(item, shape[0], f"{where}, item {number}", strict)
    elif isinstance(shape, dict):
        keys = dict.fromkeys(value, shape[str]) if str in shape else {k.rstrip("?"): shape[k] for k in shape}
        for key in value:
            if strict and key not in keys:
                raise EigenvoxError(f"{where}: unknown name {key}{suggestion(key, keys)}")
        for key, part in keys.items():
            if value.get(key) is None and f"{key}?" in shape:
                continue
            if key not in value:
                raise EigenvoxError(f"{where} needs {key}")
            check_shape(value[key], part, f"{where}: {key}", strict)
