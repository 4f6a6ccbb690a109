"""Writes a header as a Python module, as that module's type stub, or as a Java class for JNA."""

from bindgen.model import Function, Header

_NOTICE = "# Generated from the C header by bindgen. Do not edit."


def emit_module(header: Header) -> str:
    lines = [_NOTICE, "import ctypes", "", "from felloe._library import library", ""]
    lines += [f"{name} = {value}" for name, value in header.constants.items()]
    for handle in header.handles:
        lines += ["", "", f"class {handle}(ctypes.c_void_p):", f'    """A pointer to a {handle}."""', ""]
    for function in header.functions:
        argtypes = ", ".join(parameter.ctypes for parameter in function.parameters.values())
        lines += [
            "",
            f"{function.name} = library.{function.name}",
            f"{function.name}.argtypes = [{argtypes}]",
            f"{function.name}.restype = {function.result.ctypes}",
        ]
    return "\n".join(lines) + "\n"


def emit_stub(header: Header) -> str:
    lines = [_NOTICE, "# fmt: off", "import ctypes", ""]
    lines += [f"{name}: int" for name in header.constants]
    lines += ["", *(f"class {handle}(ctypes.c_void_p): ..." for handle in header.handles), ""]
    for function in header.functions:
        lines += _signature(function)
    return "\n".join(lines) + "\n"


def emit_java(header: Header) -> str:
    lines = [_NOTICE.replace("#", "//"), "package felloe;", ""]
    lines += ["import com.sun.jna.Pointer;", "import java.nio.FloatBuffer;", "", "final class Abi {"]
    for name, value in header.constants.items():
        kind, suffix = ("int", "") if abs(value) < 2**31 else ("long", "L")
        lines.append(f"    static final {kind} {name} = {value}{suffix};")
    lines += ["", "    private Abi() {}", ""]
    for function in header.functions:
        # No word of Java's own ends so.
        parameters = ", ".join(f"{ctype.java} {name}_" for name, ctype in function.parameters.items())
        lines.append(f"    static native {function.result.java} {function.name}({parameters});")
    return "\n".join([*lines, "}"]) + "\n"


def _signature(function: Function) -> list[str]:
    if not function.parameters:
        return [f"def {function.name}() -> {function.result.annotation}: ..."]
    return [
        f"def {function.name}(",
        *(f"    {name}: {ctype.annotation}," for name, ctype in function.parameters.items()),
        "    /,",
        f") -> {function.result.annotation}: ...",
    ]
