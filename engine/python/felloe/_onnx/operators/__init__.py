"""ONNX's operators, as calls to a device. Importing a module here adds its own to the table."""

from felloe._onnx.operators import arithmetic, shapes, windows
from felloe._onnx.operators.table import OPERATORS

__all__ = ["OPERATORS", "arithmetic", "shapes", "windows"]
