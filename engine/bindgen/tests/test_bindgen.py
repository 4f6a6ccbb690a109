import ctypes
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bindgen.emit import emit_java, emit_module, emit_stub
from bindgen.model import HeaderError
from bindgen.parse import parse_header

ENGINE = Path(__file__).parents[2]
HEADER = (ENGINE / "include/felloe.h").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "emit"), [("python/felloe/_abi.pyi", emit_stub), ("java/src/main/java/felloe/Abi.java", emit_java)]
)
def test_the_committed_file_is_current(name, emit):
    mend = f"in engine/, run: python -m bindgen include/felloe.h {name}"
    assert (ENGINE / name).read_text(encoding="utf-8") == emit(parse_header(HEADER)), mend


def test_java_passes_what_is_only_read_as_arrays_and_the_rest_as_pointers():
    header = parse_header("""
        #define WIDE 0x100000000
        typedef struct thing thing;
        size_t make(const char *new, const int64_t *xs, int64_t *out, const int64_t **rows, const float *x, thing *t);
    """)
    assert "static final long WIDE = 4294967296L;" in emit_java(header)
    expected = "SizeT make(String new_, long[] xs_, Pointer out_, Pointer rows_, FloatBuffer x_, Pointer t_);"
    assert expected in emit_java(header)


def test_every_exported_function_is_bound():
    exported = re.findall(r"^FELLOE_API [^(]*?(\w+)\(", HEADER, re.MULTILINE)
    assert [function.name for function in parse_header(HEADER).functions] == exported


def test_the_module_gives_each_function_its_ctypes(monkeypatch):
    header = parse_header("""
        #define LIMIT 0x10 // a comment
        typedef enum { LOW = -1, NEXT, HIGH = 7 } level;
        typedef struct thing thing;
        level make(const char *name, size_t count, double scale, const int64_t **shape, thing **out);
        void reset(void);
    """)
    library = SimpleNamespace(make=SimpleNamespace(), reset=SimpleNamespace())
    monkeypatch.setitem(sys.modules, "felloe._library", SimpleNamespace(library=library))
    module = {}
    exec(emit_module(header), module)

    assert [module[name] for name in ("LIMIT", "LOW", "NEXT", "HIGH")] == [16, -1, 0, 7]
    assert module["make"].restype is ctypes.c_int
    assert module["make"].argtypes == [
        ctypes.c_char_p,
        ctypes.c_size_t,
        ctypes.c_double,
        ctypes.POINTER(ctypes.POINTER(ctypes.c_int64)),
        ctypes.POINTER(module["thing"]),
    ]
    assert (module["reset"].argtypes, module["reset"].restype) == ([], None)


@pytest.mark.parametrize(
    "construct",
    [
        "long double wide(void);",
        "void sized(long count);",
        "void say(const char *format, ...);",
        "void unspecified();",
        "void unnamed(int);",
        "void untyped(void *data);",
        "void call(void (*callback)(int code));",
        "void fill(char *text);",
        "void rows(float values[3]);",
        "void by_value(thing value);",
        "void unknown(mystery value);",
        "void broken(int a,, int b);",
        "int = ;",
        "static int local(void);",
        "int defined(void) { return 1; }",
        "extern int counter;",
        "typedef struct { int a; } open;",
        "typedef union either either;",
        "typedef int number;",
        "typedef enum { BIT = 1 << 2 } flags;",
        "typedef enum { HUGE = 0x80000000 } wide;",
        "#define TWICE(x) (2 * (x))",
        '#define NAME "/* text"',
        "#define OCTAL 010",
        "#include <stdio.h>",
        "#pragma pack(1)",
        "#ifdef _WIN32\n#endif",
        "#if 1\n#endif",
        "#ifdef __cplusplus",
        "#endif",
    ],
)
def test_a_construct_that_cannot_be_mapped_is_an_error_with_its_line(construct):
    with pytest.raises(HeaderError) as caught:
        parse_header(f"/* two\nlines */\ntypedef struct thing thing;\n{construct}\nvoid last(void);\n")
    assert caught.value.line == 4


def test_the_command_names_the_file_and_line_and_writes_nothing(tmp_path):
    header, output = tmp_path / "bad.h", tmp_path / "bad.py"
    header.write_text("\nlong size(void);\n")
    command = [sys.executable, "-m", "bindgen", header, output]
    result = subprocess.run(command, cwd=ENGINE, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{header}:2: cannot map 'long size(void)'")
    assert not output.exists()
