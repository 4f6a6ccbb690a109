"""Putting a target's compiler behind the usual program names, with CMake and Ninja beside it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from wheelyard.cache import fingerprint, gather_lacking
from wheelyard.config import CompilerConfig, ToolchainName
from wheelyard.files import write_script
from wheelyard.installation import PACKAGE
from wheelyard.platforms.targets import Target
from wheelyard.process import quote_command
from wheelyard.toolchain.compilers.choice import choose_toolchain
from wheelyard.toolchain.compilers.cmake import cmake_files
from wheelyard.toolchain.compilers.gcc.provision import provision_gcc
from wheelyard.toolchain.compilers.model import Toolchain
from wheelyard.toolchain.compilers.on_demand import OnDemand
from wheelyard.toolchain.compilers.own import own_compiler
from wheelyard.toolchain.compilers.zig import provision_zig
from wheelyard.toolchain.fetch.pypi import CMAKE, NINJA, provision_wheel
from wheelyard.workspace import Workspace

_COMPILERS = {"gcc": provision_gcc, "zig": provision_zig}
# Running the folder itself would import runpy, and double the wrapper's time.
_WRAPPER_MAIN = """\
import sys
sys.path.insert(0, __file__.rpartition("/")[0])
from wheelyard.toolchain.compilers.wrapper.main import main
main()
"""


def provision_toolchain(
    workspace: Workspace, target: Target, asked: ToolchainName | None = None, own: CompilerConfig | None = None
) -> Toolchain:
    """With `own`, the user's compiler stands in the place of the one that is `asked` for."""
    build_tools = []
    with gather_lacking() as attempt:
        with attempt():
            if own:
                compiler = own_compiler(workspace, target, own)
            else:
                compiler = _COMPILERS[choose_toolchain(asked, target)](workspace, target)
        for pin in (CMAKE, NINJA):
            with attempt():
                build_tools.append(provision_wheel(workspace, pin))
    tools = {**compiler.tools, **CMAKE.tools, **NINJA.tools}
    on_demand = OnDemand(workspace, target.name, compiler.offers, compiler.runtimes)
    # Its folder is named for what it holds, which is known but for that name.
    unplaced = Toolchain(
        target=target, compiler=compiler, folder=Path(), search_path=(), tools=tools, on_demand=on_demand
    )
    files = _wrapper_files() | cmake_files(unplaced)
    name = f"toolchains/{target.name}-{fingerprint(files, _scripts(unplaced), compiler.tools)}"
    folder = workspace.cache.root / name
    toolchain = replace(unplaced, folder=folder, search_path=(folder / "bin", *build_tools))

    def fill(partial: Path) -> None:
        for file, text in files.items():
            (partial / file).parent.mkdir(parents=True, exist_ok=True)
            (partial / file).write_text(text, encoding="utf-8")
        for program, body in _scripts(toolchain).items():
            write_script(partial / "bin" / program, body)

    workspace.cached(name, fill)
    return toolchain


def _wrapper_files() -> dict[str, str]:
    """A copy, as the cache may outlive this install of wheelyard."""
    modules = Path(__file__).with_name("wrapper").rglob("*.py")
    copies = {f"wrapper/{path.relative_to(PACKAGE.parent)}": path.read_text(encoding="utf-8") for path in modules}
    return copies | {"wrapper/main.py": _WRAPPER_MAIN}


def _scripts(toolchain: Toolchain) -> dict[str, str]:
    compiler, wrapper = toolchain.compiler, toolchain.wrapper
    by_job = {**compiler.plain, **{job: [*wrapper, *words] for job, words in compiler.wrapped.items()}}
    commands = {toolchain.program(job): command for job, command in by_job.items()}
    # The machine's own would make code for the machine.
    commands |= dict.fromkeys(("gfortran", "flang", "f95"), by_job["fc"])
    commands |= dict.fromkeys(("cargo", "rustc"), (*wrapper, "refuse", "rust", "This cross compiler has no Rust."))
    # Conan has two toolchains in one environment.
    requests = f'export WHEELYARD_REQUESTS="$WHEELYARD_SCRATCH/{toolchain.target.name}/requests"\n'
    return {
        name: f'{requests}{compiler.preamble}exec {quote_command(command)} "$@"' for name, command in commands.items()
    }
