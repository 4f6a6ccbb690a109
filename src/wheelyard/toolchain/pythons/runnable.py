"""Which real Python of a target runs the tests, told without a download."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from wheelyard.errors import CannotRunError
from wheelyard.platforms.cpus import AARCH64, X86_64
from wheelyard.platforms.interpreter import PYTHONS, Interpreter, listed
from wheelyard.platforms.systems import GLIBC, MUSL, WINDOWS
from wheelyard.platforms.targets import Target
from wheelyard.toolchain.fetch import debian
from wheelyard.toolchain.pythons.built.cpython import provision_from_source
from wheelyard.toolchain.pythons.debian import (
    provision_debians_python,
    provision_on_debians_libraries,
    python3_of,
    suite_with_sources,
    suites_with,
)
from wheelyard.toolchain.pythons.musl import OWN_PYTHONS, own_pythons, provision_musl
from wheelyard.toolchain.pythons.provision import comes_whole, conda_has, provision_python
from wheelyard.toolchain.pythons.source import PythonSource
from wheelyard.workspace import Workspace

Provision = Callable[[Workspace, Target, Interpreter], PythonSource]


@dataclass(frozen=True, kw_only=True)
class Runnable:
    interpreter: Interpreter
    description: str
    provision: Callable[[Workspace], PythonSource]


def this_suite() -> str | None:
    """None on another system than Debian."""
    return debian.own_suite() if debian.is_available() else None


def choose_runnable(target: Target, acceptable: Sequence[Interpreter], suite: str | None) -> Runnable:
    """On that release of Debian. Raises CannotRunError."""
    offers = {each.interpreter: each for each in _offers(target, suite)}
    # The machine's own release has a whole one, and every mirror has that.
    at_hand = [python3_of(suite)] if suite and target.libc == GLIBC and not comes_whole(target) else []
    for python in (*(each for each in at_hand if each in acceptable), *acceptable):
        if python in offers:
            return offers[python]
    wanted = f"Python {acceptable[0]}" if len(acceptable) == 1 else "fitting Python"
    if not suite and any(each.interpreter in acceptable for each in _offers(target, "bookworm")):
        cause, mend = (
            f"Python for {target.name} comes from Debian's apt sources, which this machine lacks.",
            "Run wheelyard on Debian, or pass --builder docker.",
        )
    else:
        cause = f"No {wanted} for {target.name} is to be had" + (f"; there is {listed(offers)}." if offers else ".")
        mend = "To test it on a real machine: wheelyard test WHEEL --export DIR"
    raise CannotRunError(cause, f"Name one of yours in {OWN_PYTHONS}." if target.libc == MUSL else mend)


def _offers(target: Target, suite: str | None) -> Iterator[Runnable]:
    """A later one takes the place of an earlier one of its version."""
    for python in PYTHONS:
        if found := _origin(target, python, suite):
            provision = partial(_provision, found[1], target=target, python=python)
            yield Runnable(interpreter=python, description=found[0].format(python), provision=provision)
    for own in own_pythons(target) if target.libc == MUSL else ():
        provision_own = partial(_on_musl, target=target, python=own)
        yield Runnable(
            interpreter=own.interpreter, description=f"your Python {own.interpreter}", provision=provision_own
        )


def _origin(target: Target, python: Interpreter, suite: str | None) -> tuple[str, Provision] | None:
    if conda_has(target, python) and (comes_whole(target) or (target.system != WINDOWS and not suite)):
        return "Python {}", provision_python
    if not suite:
        return None
    if target.system == WINDOWS:
        return ("Python {}", provision_python) if conda_has(target, python) else None
    if conda_has(target, python) and python != python3_of(suite):
        return "Python {}, on Debian's libraries,", provision_on_debians_libraries
    if target.libc == GLIBC:
        return ("Debian's Python {}", provision_debians_python) if suites_with(python, target) else None
    is_built = target.cpu in (X86_64, AARCH64) and suite_with_sources(python)
    return ("Python {}, built from source,", provision_from_source) if is_built else None


def _provision(provision: Provision, workspace: Workspace, *, target: Target, python: Interpreter) -> PythonSource:
    if target.libc != MUSL:
        return provision(workspace, target, python)
    # Before the long build, as it may not be had.
    provision_musl(workspace, target.cpu)
    return _on_musl(workspace, target=target, python=provision(workspace, target, python))


def _on_musl(workspace: Workspace, *, target: Target, python: PythonSource) -> PythonSource:
    if python.sysroot:
        return python
    musl = provision_musl(workspace, target.cpu)
    return replace(python, sysroot=musl.root, tools={**python.tools, f"musl ({target.name})": musl.versions["musl"]})
