"""Reads a header's declarations, and maps their types to ctypes and JNA."""

import keyword
import re
from typing import Any

from pycparser import c_ast, c_generator, c_parser  # type: ignore[import-untyped]

from bindgen.model import CType, Function, Header, HeaderError
from bindgen.preprocess import preprocess, read_integer

_JAVA_INTEGERS = {8: "byte", 16: "short", 32: "int", 64: "long"}
_FIXED_WIDTH = {f"{sign}int{bits}": java for sign in ("", "u") for bits, java in _JAVA_INTEGERS.items()}
_STANDARD_TYPEDEFS = {
    "size_t": CType("ctypes.c_size_t", "int", "SizeT"),
    **{f"{name}_t": CType(f"ctypes.c_{name}", "int", java) for name, java in _FIXED_WIDTH.items()},
}
_KEYWORD_TYPES = {
    "int": CType("ctypes.c_int", "int", "int"),
    "float": CType("ctypes.c_float", "float", "float"),
    "double": CType("ctypes.c_double", "float", "double"),
}
_VOID = CType("None", "None", "void")
_STRING = CType("ctypes.c_char_p", "bytes | None", "String")
# What a function only reads is passed as Java holds it. JNA copies an array, and not a direct buffer.
_JAVA_INPUTS = {"long": "long[]", "int": "int[]", "double": "double[]", "float": "FloatBuffer"}

# pycparser's node classes set their attributes dynamically.
Node = Any


def parse_header(source: str) -> Header:
    code, constants = preprocess(source)
    reader = _Reader(Header(constants=constants))
    for node in _parse_c(code):
        reader.read(node)
    return reader.header


def _parse_c(code: str) -> list[Node]:
    # The parser only has to know that these are types. They share line 1, so no line moves.
    prelude = "".join(f"typedef int {name};" for name in _STANDARD_TYPEDEFS)
    try:
        nodes: list[Node] = c_parser.CParser().parse(prelude + code).ext
    except c_parser.ParseError as error:
        problem = re.sub(r"^[:\d\s]*", "", str(error))
        line = _line_of_syntax_error(prelude + code, str(error))
        raise HeaderError(line, f"cannot parse this ({problem}): use plain C and declared types") from error
    return nodes[len(_STANDARD_TYPEDEFS) :]


def _line_of_syntax_error(code: str, message: str) -> int:
    if located := re.match(r":(\d+)", message):
        return int(located[1])
    # Some of pycparser's errors have no place: it is the first declaration that does not parse.
    lines = code.rstrip().split("\n")
    for number in range(1, len(lines)):
        start = "\n".join(lines[:number])
        if start.rstrip().endswith(";") and start.count("{") == start.count("}"):
            try:
                c_parser.CParser().parse(start)
            except c_parser.ParseError:
                return number
    return len(lines)


def _to_c(node: Node) -> str:
    return " ".join(c_generator.CGenerator().visit(node).split())


def _refuse(node: Node, mend: str) -> HeaderError:
    return HeaderError(node.coord.line, f"cannot map '{_to_c(node)}': {mend}")


def _type_name(node: Node) -> str | None:
    if isinstance(node, c_ast.TypeDecl) and isinstance(node.type, c_ast.IdentifierType):
        return " ".join(node.type.names)
    return None


class _Reader:
    def __init__(self, header: Header) -> None:
        self.header = header
        self._scalars = _KEYWORD_TYPES | _STANDARD_TYPEDEFS

    def read(self, node: Node) -> None:
        if isinstance(node, c_ast.Typedef):
            self._read_typedef(node)
        elif isinstance(node, c_ast.Decl) and isinstance(node.type, c_ast.FuncDecl):
            self._read_function(node)
        else:
            raise _refuse(node, "declare only functions, enum typedefs and opaque struct typedefs")

    def _read_typedef(self, node: Node) -> None:
        target = node.type.type if isinstance(node.type, c_ast.TypeDecl) else None
        if isinstance(target, c_ast.Struct) and target.decls is None:
            self.header.handles.append(node.name)
        elif isinstance(target, c_ast.Enum) and target.values is not None:
            self._scalars[node.name] = _KEYWORD_TYPES["int"]
            self._read_enumerators(target.values.enumerators)
        else:
            raise _refuse(node, "a typedef must name an enum or an opaque struct")

    def _read_enumerators(self, enumerators: list[Node]) -> None:
        value = -1
        for member in enumerators:
            line = member.coord.line
            value = value + 1 if member.value is None else read_integer(_to_c(member.value), line)
            if not -(2**31) <= value < 2**31:
                raise HeaderError(line, f"cannot map {member.name}: its value must fit an int")
            self.header.constants[member.name] = value

    def _read_function(self, node: Node) -> None:
        if node.funcspec or "static" in node.storage:
            raise _refuse(node, "only an exported function can be bound")
        if node.type.args is None:
            raise _refuse(node, "write (void) for no parameters")
        declared = node.type.args.params
        if len(declared) == 1 and _type_name(getattr(declared[0], "type", None)) == "void":
            declared = []
        parameters = dict(self._read_parameter(parameter, node) for parameter in declared)
        returned = node.type.type
        result = _VOID if _type_name(returned) == "void" else self._map(returned, node)
        self.header.functions.append(Function(node.name, parameters, result))

    def _read_parameter(self, node: Node, function: Node) -> tuple[str, CType]:
        if not isinstance(node, c_ast.Decl):
            raise _refuse(function, "give it a fixed list of named parameters")
        name = f"{node.name}_" if keyword.iskeyword(node.name) else node.name
        return name, self._map(node.type, node)

    def _map(self, node: Node, declaration: Node) -> CType:
        if isinstance(node, c_ast.PtrDecl):
            return self._map_pointer(node.type, declaration)
        name = _type_name(node)
        if name is None or name not in self._scalars:
            raise _refuse(declaration, f"use {', '.join(self._scalars)}, a string, a handle or a pointer")
        return self._scalars[name]

    def _map_pointer(self, target: Node, declaration: Node) -> CType:
        name = _type_name(target)
        if name == "char" and "const" in target.quals:
            return _STRING
        if name is not None and name in self.header.handles:
            return CType(name, name, "Pointer")
        # ctypes takes an instance of the target type for a pointer, and passes its address.
        pointee = self._map(target, declaration)
        stored = pointee.ctypes.replace("ctypes.POINTER(", "ctypes._Pointer[").replace(")", "]")
        java = _JAVA_INPUTS.get(pointee.java, "Pointer") if "const" in getattr(target, "quals", ()) else "Pointer"
        return CType(f"ctypes.POINTER({pointee.ctypes})", f"{stored} | ctypes.Array[{stored}] | None", java)
