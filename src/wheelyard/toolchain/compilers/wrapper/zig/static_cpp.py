"""What a shared library needs because zig links a C++ runtime of its own into each. The compiler wrapper uses it."""

import os

_OPERATORS = "{ local: _Znw*; _Zna*; _Zdl*; _Zda*; };\n"


def runtime_additions(zig: str, language: str, triple: str, arguments: list[str]) -> list[str]:
    """More arguments for a link. Windows needs none."""
    is_cpp = language == "c++" or any(library in arguments for library in ("-lstdc++", "-lc++"))
    if not is_cpp or "-shared" not in arguments or "-windows" in triple:
        return []
    # Imported here, as most calls only compile.
    from pathlib import Path

    folder = Path(os.environ["ZIG_GLOBAL_CACHE_DIR"], "static-cpp-1", triple)
    if not folder.is_dir():
        _prepare(zig, triple, str(folder))
    additions = [str(folder / "typeinfo.o")]
    if "-linux" in triple and not any("-version-script" in argument for argument in arguments):
        # Else each library exports its operator new and delete.
        additions += ["-Xlinker", f"--version-script={folder / 'operators.map'}"]
    return additions


def _prepare(zig: str, triple: str, folder: str) -> None:
    """The runtime compares types by address, so one library could not catch another's std::exception.

    Its own source is compiled again to compare names, and that object takes the original's place.
    """
    import subprocess
    import tempfile
    from contextlib import suppress
    from pathlib import Path

    sources = Path(zig).parent / "lib/libcxxabi"
    Path(folder).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=Path(folder).parent) as scratch:
        made = Path(scratch, "made")
        made.mkdir()
        (made / "operators.map").write_text(_OPERATORS)
        flags = ["-O2", "-g0", "-fPIC", "-w", "-std=c++23", "-DNDEBUG", "-fvisibility=hidden"]
        flags += ["-D_LIBCPP_TYPEINFO_COMPARISON_IMPLEMENTATION=2", "-D_LIBCXXABI_BUILDING_LIBRARY"]
        flags += ["-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS"]
        command = [zig, "c++", "-target", triple, *flags, "-c", "src/private_typeinfo.cpp", "-o"]
        subprocess.run([*command, made / "typeinfo.o"], cwd=sources, check=True)
        # Another link may have been quicker.
        with suppress(OSError):
            made.rename(folder)
