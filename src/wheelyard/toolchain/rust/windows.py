"""Linking Rust for Microsoft's ABI with zig, and with nothing from Microsoft."""

from __future__ import annotations

import shlex
from pathlib import Path

from wheelyard.files import write_script
from wheelyard.platforms.cpus import X86_64
from wheelyard.process import quote_command
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.compilers.wrapper.zig.triples import dlltool_machine
from wheelyard.workspace import Workspace

# What Microsoft's static runtime would give. Rust's panics name the table of type_info, and never use it.
_RUNTIME = """\
.section .rdata,"dr"
.globl "??_7type_info@@6B@"
"??_7type_info@@6B@": .quad 0
.data
.globl _fltused
_fltused: .long 1
"""
# On Arm, MinGW has Microsoft's name for it.
_STACK_PROBE = ".text\n.globl __chkstk\n__chkstk: jmp ___chkstk_ms\n"
# CPython ships this DLL.
_UNWINDING = "LIBRARY vcruntime140.dll\nEXPORTS\n__CxxFrameHandler3\n_CxxThrowException\n"


def windows_variables(workspace: Workspace, toolchain: Toolchain, programs: Path, linker: str) -> dict[str, str]:
    """`linker` is the name of Cargo's variable."""
    zig, cc = toolchain.compiler.plain["ar"][0], toolchain.folder / "bin" / toolchain.program("cc")
    (programs / "runtime.s").write_text(
        (_STACK_PROBE if toolchain.target.cpu == X86_64 else "") + _RUNTIME, encoding="utf-8"
    )
    (programs / "unwinding.def").write_text(_UNWINDING, encoding="utf-8")
    env = toolchain.environment(workspace)
    workspace.run([cc, "-c", "runtime.s", "-o", "runtime.obj"], env=env, cwd=programs)
    workspace.run(
        [
            zig,
            "dlltool",
            "-m",
            dlltool_machine(toolchain.target.zig_triple),
            "-d",
            "unwinding.def",
            "-l",
            "unwinding.lib",
        ],
        cwd=programs,
    )
    link = quote_command([*toolchain.wrapper, "link.exe", cc, programs / "runtime.obj", programs / "unwinding.lib"])
    write_script(programs / "lld-link", f'exec {link} "$@"')
    write_script(programs / "llvm-lib", f'exec {quote_command([zig, "lib"])} "$@"')
    # maturin would fetch Microsoft's SDK into this folder, unless it seems to be there.
    (workspace.folder("rust/sdk/xwin") / "DONE").write_text("x86_64 aarch64\n", encoding="utf-8")
    return {linker: str(programs / "lld-link"), "XWIN_CACHE_DIR": str(programs / "sdk"), "MATURIN_USE_XWIN": "0"}


def windows_cargo_lines(toolchain: Toolchain, programs: Path) -> str:
    """For Cargo's script. They undo what maturin has set by then, for Clang in the manner of Microsoft's compiler."""
    cc, cxx = (toolchain.folder / "bin" / toolchain.program(job) for job in ("cc", "c++"))
    triple = toolchain.target.rust_triple.replace("-", "_")
    own = {"CC": cc, "CXX": cxx, "AR": programs / "llvm-lib"}
    foreign = " ".join(f"{name}_{triple}" for name in ("CFLAGS", "CXXFLAGS", "RANLIB", "CMAKE_TOOLCHAIN_FILE"))
    exports = (f"export {name}_{triple}={shlex.quote(str(path))}\n" for name, path in own.items())
    return f"unset {foreign} TARGET_CC TARGET_CXX TARGET_AR TARGET_RANLIB\n{''.join(exports)}"
