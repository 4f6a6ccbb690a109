"""What a header declares, in the terms that the bindings need."""

from dataclasses import dataclass, field


class HeaderError(Exception):
    """A construct that has no faithful mapping to ctypes and JNA."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"{line}: {problem}")
        self.line = line


@dataclass(frozen=True)
class CType:
    """A C type, as source: its ctypes class, the annotation for the values that cross, and JNA's type."""

    ctypes: str
    annotation: str
    java: str


@dataclass(frozen=True)
class Function:
    name: str
    parameters: dict[str, CType]
    result: CType


@dataclass
class Header:
    constants: dict[str, int] = field(default_factory=dict)
    handles: list[str] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
