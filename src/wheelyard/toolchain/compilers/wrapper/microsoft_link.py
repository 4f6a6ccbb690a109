"""The call of `cc` that stands for rustc's call of Microsoft's linker."""

import shlex

from wheelyard.toolchain.compilers.wrapper.arguments import exists

_TRANSLATED = {"/dll": "-shared", "/def": "{}", "/libpath": "-L{}"}
# zig links MinGW's in their place, and its own compiler runtime.
_RUNTIMES = ("msvcrt.lib", "libcmt.lib", "legacy_stdio_definitions.lib", "-flavor", "link")


def link_call(compiler: str, arguments: list[str]) -> list[str]:
    call = [compiler]
    for argument in (word for each in arguments for word in _expanded(each)):
        option, _, value = argument.partition(":")
        if option.lower() == "/out":
            call += ["-o", value]
        elif option.lower() in _TRANSLATED:
            call.append(_TRANSLATED[option.lower()].format(value))
        elif "/libcompiler_builtins-" in argument or argument in _RUNTIMES:
            continue
        elif exists(argument):
            call.append(argument)
        elif argument.endswith(".lib") and not argument.startswith("/"):
            call.append(f"-l{argument.removesuffix('.lib')}")
    return call


def _expanded(argument: str) -> list[str]:
    if not argument.startswith("@"):
        return [argument]
    with open(argument[1:], "rb") as file:  # noqa: PTH123
        text = file.read()
    return shlex.split(text.decode("utf-16" if text.startswith(b"\xff\xfe") else "utf-8"))
