"""What the wrapper must know of the files that a call reads."""

import os

from wheelyard.toolchain.compilers.wrapper.arguments import exists, inputs, is_c_source, values

_USUAL_ELF = (
    b".text", b".data", b".bss", b".rodata", b".rela", b".tdata", b".tbss", b".toc", b".gcc_except_table",
    b".eh_frame", b".init_array", b".fini_array", b".ctors", b".dtors", b".note", b".nv", b"__nv",
)  # fmt: skip
_USUAL_MACHO = (
    b"__text", b"__data", b"__bss", b"__common", b"__const", b"__cstring", b"__literal", b"__thread_", b"__mod_",
    b"__compact_unwind", b"__eh_frame", b"__gcc_except_tab", b"__Static", b"__debug", b"__apple",
)  # fmt: skip
_SHF_ALLOC = 2


def read(path: str) -> bytes:
    """Empty if it cannot be read, which the compiler will say."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return b""


def own_texts(arguments: list[str]) -> list[bytes]:
    """The call's sources, and the headers of the project that they include under any condition."""
    root = os.environ.get("WHEELYARD_SCRATCH", "/").rpartition("/")[0] + "/"
    folders = [
        folder
        for folder in map(os.path.abspath, values(arguments, "-I"))
        if f"{folder}/".startswith(root) and "/site-packages/" not in folder
    ]
    paths = [os.path.abspath(word) for word in inputs(arguments) if is_c_source(word)]  # noqa: PTH100
    texts, seen = [], set(paths)
    while paths:
        path = paths.pop()
        texts.append(read(path))
        for name in _included(texts[-1]):
            places = (os.path.normpath(f"{folder}/{name}") for folder in (path.rpartition("/")[0], *folders))
            if (header := next(filter(exists, places), None)) and header not in seen:
                seen.add(header)
                paths.append(header)
    return texts


def _included(text: bytes) -> list[str]:
    lines = (after[:200].partition(b"\n")[0].strip().replace(b">", b'"') for after in text.split(b"include")[1:])
    return [os.fsdecode(line[1:].partition(b'"')[0]) for line in lines if line[:1] in (b'"', b"<") and 0 not in line]


def uses_long_double(texts: list[bytes]) -> bool:
    if not (
        suspects := [text for text in texts if b"long double" in text or b"longdouble" in text or b"LDBL_" in text]
    ):
        return False
    import re

    code = (re.sub(rb'(?s)/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', b"", text) for text in suspects)
    return any(re.search(rb"\b(long double|npy_c?longdouble|LDBL_[A-Z])", each) for each in code)


def linked_code(arguments: list[str]) -> list[str]:
    """The paths of a link's objects and static libraries."""
    paths = []
    for word in inputs(arguments):
        paths += os.fsdecode(read(word[1:])).replace('"', "").split() if word.startswith("@") else [word]
    paths += (word for argument in arguments if argument.startswith("-Wl,") for word in argument.split(","))
    for name in values(arguments, "-l"):
        paths += (f"{folder}/{file}" for folder in values(arguments, "-L") for file in (f"lib{name}.a", f"{name}.lib"))
    return [path for path in paths if path.endswith((".o", ".obj", ".a", ".lib")) and exists(path)]


def mentions(code: list[bytes], pattern: bytes) -> bool:
    """Whether any of these files has a symbol whose name holds that."""
    import re

    return any(re.search(pattern, each) for each in code)


def has_own_sections(arguments: list[str]) -> bool:
    """Whether an object has a section that its author named. Nothing may refer to that, and yet it must stay."""
    return any(_has_own_section(read(path)) for path in linked_code(arguments) if path.endswith(".o"))


def _has_own_section(code: bytes) -> bool:
    def number(offset: int, size: int) -> int:
        return int.from_bytes(code[offset : offset + size], "little")

    if code.startswith(b"\xcf\xfa\xed\xfe"):
        # An object has one segment, in its first command.
        count = min(number(96, 4), 255) if number(32, 4) == 0x19 else 0
        return not all(code.startswith(_USUAL_MACHO, 104 + 80 * index) for index in range(count))
    if not code.startswith(b"\x7fELF\x02\x01"):
        return False
    headers = [number(0x28, 8) + 64 * index for index in range(number(0x3C, 2))]
    names = number(number(0x28, 8) + 64 * number(0x3E, 2) + 24, 8)
    loaded = (header for header in headers if number(header + 8, 8) & _SHF_ALLOC)
    return not all(code.startswith(_USUAL_ELF, names + number(header, 4)) for header in loaded)
