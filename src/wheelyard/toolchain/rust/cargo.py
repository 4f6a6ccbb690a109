"""The variables with which Cargo, PyO3, maturin and setuptools-rust build for a target."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from wheelyard.files import write_script
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.systems import MACOS, WINDOWS
from wheelyard.platforms.targets import BUILD_MACHINE, Target
from wheelyard.process import quote_command
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.package import NativePackage
from wheelyard.toolchain.rust.provision import Rust
from wheelyard.toolchain.rust.standard_library import target_flags, users_config
from wheelyard.toolchain.rust.windows import windows_cargo_lines, windows_variables
from wheelyard.workspace import Workspace

# As rustc itself, so that it also answers the questions of Cargo and maturin. It notes each crate that is compiled.
_RUSTC = """\
case " $* " in
*" --target {triple} "* | *" --target={triple} "*)
  [ -z "$CARGO_CRATE_NAME" ] || printf '%s\\t%s\\t%s\\t%s\\n' \\
    "$CARGO_PKG_NAME" "$CARGO_PKG_VERSION" "$CARGO_PKG_LICENSE" "$CARGO_MANIFEST_DIR" >> {crates}
  set -- "$@" {flags};;
esac
exec {rustc} "$@"
"""
# Rust's libc crate always links this library of macOS, for which zig has no stub.
_ICONV = """\
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: '/usr/lib/libiconv.2.dylib'
current-version: 7
compatibility-version: 7
exports:
  - targets: [ x86_64-macos, arm64-macos ]
    symbols: [ _iconv, _iconv_close, _iconv_open ]
...
"""
# The build machine's compiler must see nothing of the target's.
_FORGET_TARGET = (
    "unset WHEELYARD_INCLUDE_FOLDERS WHEELYARD_LIBRARY_FOLDERS WHEELYARD_PYTHON_LIBRARIES WHEELYARD_SYMBOLS "
    "WHEELYARD_WIN64 LIBRARY_PATH C_INCLUDE_PATH"
)


def cargo_variables(
    workspace: Workspace,
    rust: Rust,
    toolchain: Toolchain,
    native: Toolchain,
    python: Interpreter,
    env: Mapping[str, str],
) -> dict[str, str]:
    """`native` compiles build scripts and macros. `env` is the build's so far."""
    target, triple, programs = toolchain.target, toolchain.target.rust_triple, workspace.folder("rust")
    home = workspace.cache.folder("cargo")
    # The last that matches a path counts.
    hidden = {workspace.cache.root: "cache", workspace.root: "build"}
    flags = [f"--remap-path-prefix={old}={new}" for old, new in hidden.items()]
    flags += [f"--sysroot={rust.sysroot}"] if rust.sysroot else []
    flags += target_flags(target)
    if target.system == MACOS:
        (programs / "libiconv.tbd").write_text(_ICONV, encoding="utf-8")
        flags.append(f"-Lnative={programs}")
    script = _RUSTC.format(
        triple=triple,
        crates=shlex.quote(str(_crates_file(workspace))),
        flags=shlex.join(flags),
        rustc=shlex.quote(str(rust.rustc)),
    )
    write_script(programs / "rustc", script)
    before = windows_cargo_lines(toolchain, programs) if target.system == WINDOWS else ""
    write_script(programs / "cargo", f'{before}exec {quote_command([rust.cargo, *users_config()])} "$@"')
    for job in ("cc", "c++", "ar"):
        own = quote_command([native.folder / "bin" / native.program(job)])
        write_script(
            programs / f"native-{job}", f'{_FORGET_TARGET if target != BUILD_MACHINE else ""}\nexec {own} "$@"'
        )
    variables = {
        "PATH": os.pathsep.join([str(programs), env["PATH"]]),
        "CARGO": str(programs / "cargo"),
        "RUSTC": str(programs / "rustc"),
        "CARGO_HOME": str(home),
        "CARGO_BUILD_TARGET": triple,
        "CARGO_NET_OFFLINE": str(workspace.cache.offline).lower(),
        _for_target(BUILD_MACHINE.rust_triple, "LINKER"): str(programs / "native-cc"),
        _for_target(triple, "LINKER"): str(toolchain.folder / "bin" / toolchain.program("cc")),
        **{
            f"HOST_{name}": str(programs / f"native-{job}")
            for name, job in {"CC": "cc", "CXX": "c++", "AR": "ar"}.items()
        },
        "MATURIN_NO_INSTALL_RUST": "1",
        "RUSTUP_AUTO_INSTALL": "0",
    }
    # Else PyO3 asks the backend's Python, which may stand in for a free-threaded one.
    if target != BUILD_MACHINE or "SETUPTOOLS_EXT_SUFFIX" in env:
        variables["PYO3_CONFIG_FILE"] = str(_pyo3_config(workspace, target, python, env))
    if target.system == WINDOWS:
        variables |= windows_variables(workspace, toolchain, programs, _for_target(triple, "LINKER"))
    return variables


def compiled_crates(workspace: Workspace) -> list[NativePackage]:
    """Those in the target's code, other than the project's own."""
    lines = _crates_file(workspace).read_text(encoding="utf-8").splitlines() if _crates_file(workspace).exists() else []
    return [
        NativePackage(
            origin="cargo",
            name=name,
            version=version,
            reference=f"{name}@{version}",
            # Older crates write MIT/Apache-2.0.
            licenses=(licence.replace("/", " OR "),) if licence else (),
            prefix=Path(folder),
        )
        for name, version, licence, folder in sorted(
            {tuple(line.split("\t")) for line in lines if line.count("\t") == 3}
        )
        if not Path(folder).is_relative_to(workspace.root) or (Path(folder) / ".cargo-checksum.json").exists()
    ]


def _crates_file(workspace: Workspace) -> Path:
    return workspace.root / "crates.txt"


def _for_target(triple: str, key: str) -> str:
    return f"CARGO_TARGET_{triple.upper().replace('-', '_')}_{key}"


def _pyo3_config(workspace: Workspace, target: Target, python: Interpreter, env: Mapping[str, str]) -> Path:
    settings = {
        "implementation": "CPython",
        "version": python.version,
        "shared": "true",
        "pointer_width": str(target.cpu.bits),
    }
    if suffix := env.get("SETUPTOOLS_EXT_SUFFIX"):
        settings |= {"build_flags": "Py_GIL_DISABLED" if python.free_threaded else "", "ext_suffix": suffix}
    if libraries := env.get("WHEELYARD_PYTHON_LIBRARIES"):
        settings["lib_dir"] = str(Path(libraries.splitlines()[0]).parent)
    path = workspace.root / "pyo3.txt"
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()), encoding="utf-8")
    return path
