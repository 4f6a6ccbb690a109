"""Thin wrappers over the wheelyard CLI. Arguments after `--` go to the command behind each."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "tests"]

PYPROJECT = nox.project.load_toml("pyproject.toml")
CUDA_BUILDS = {"build-win-cuda": "windows-amd64", "build-linux-cuda": "linux-x86_64,linux-aarch64"}
BUILDS = {
    "build": "all",
    "build-x86_64": "linux-x86_64",
    "build-aarch64": "linux-aarch64",
    "build-ppc64le": "linux-ppc64le",
    "build-armv7l": "linux-armv7l",
    "build-musllinux": "musllinux-x86_64,musllinux-aarch64",
    "build-macos-arm64": "macos-arm64",
    "build-macos-x86_64": "macos-x86_64",
    "build-windows": "windows-amd64",
}


def install(session: nox.Session, *groups: str) -> None:
    session.install("--editable", ".[build]", *nox.project.dependency_groups(PYPROJECT, *groups))


def install_unless_offline(session: nox.Session) -> None:
    offline = os.environ.get("WHEELYARD_OFFLINE", "").strip().lower() not in ("", "0", "false", "no", "off")
    if not offline:
        install(session)
    elif not Path(session.bin, "wheelyard").exists():
        session.error(f"WHEELYARD_OFFLINE is set, and wheelyard is not installed: run {session.name} once online.")


def add_build(name: str, target: str) -> None:
    def build(session: nox.Session) -> None:
        install_unless_offline(session)
        session.run("wheelyard", "build", "engine", "--target", target, *session.posargs)

    named = "each of the six main targets" if target == "all" else target.replace(",", " and for ")
    build.__doc__ = f"Build, repair, audit and test felloe's wheel for {named}."
    nox.session(name=name, reuse_venv=True)(build)


for name, target in BUILDS.items():
    add_build(name, target)


def add_cuda_build(name: str, targets: str) -> None:
    def build(session: nox.Session) -> None:
        install_unless_offline(session)
        given = {"--target" if word == "-t" else word.partition("=")[0] for word in session.posargs}
        defaults = [
            f"{flag}={value}" for flag, value in {"--target": targets, "--cuda": "all"}.items() if flag not in given
        ]
        session.run("wheelyard", "build", "engine", *defaults, *session.posargs)

    build.__doc__ = f"Build felloe's wheel and its CUDA parts for {targets.replace(',', ' and ')}."
    nox.session(name=name, reuse_venv=True)(build)


for name, targets in CUDA_BUILDS.items():
    add_cuda_build(name, targets)


@nox.session(name="build-jvm", reuse_venv=True)
def build_jvm(session: nox.Session) -> None:
    """Build felloe's wheels and its Java classes, and write them as a Maven repository in wheels/maven/."""
    install_unless_offline(session)
    session.run("python", "-m", "tools.jvm", "build", *session.posargs)


@nox.session(reuse_venv=True)
def publish(session: nox.Session) -> None:
    """Publish wheels/ to the folder index/, or to the --index that is given."""
    install_unless_offline(session)
    has_index = any(word.partition("=")[0] == "--index" for word in session.posargs)
    # nox would show the command, whose URL may hold a password, in its log and in the error of a failure.
    command = [f"{session.bin}/wheelyard", "publish", "wheels", *([] if has_index else ["--index", "index"])]
    if status := subprocess.run([*command, *session.posargs], check=False).returncode:
        session.error(f"wheelyard publish ended with status {status}.")


@nox.session(reuse_venv=True)
def tests(session: nox.Session) -> None:
    """Run the unit and integration tests."""
    install(session, "test")
    session.run(
        "pytest", "-m", "not slow", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *session.posargs
    )


@nox.session(name="tests-slow", reuse_venv=True)
def tests_slow(session: nox.Session) -> None:
    """Run the tests that take too long for CI."""
    install(session, "test")
    session.run("pytest", "-m", "slow", *session.posargs)


@nox.session(reuse_venv=True)
def lint(session: nox.Session) -> None:
    """Run ruff on everything, mypy --strict on the source, actionlint and zizmor, and Java's formatter."""
    install(session, "lint")
    session.run("ruff", "check", *session.posargs)
    session.run("ruff", "format", "--check")
    session.run("mypy")
    # Every recipe is a module named conanfile, so each is checked alone.
    for recipe in sorted([*Path("recipes").glob("**/conanfile.py"), *Path("benchmarks").glob("**/conanfile.py")]):
        session.run("mypy", "--follow-imports=skip", "--ignore-missing-imports", "--allow-subclassing-any", recipe)
    session.run("python", "tools/lint_workflows.py")
    session.run("python", "-m", "tools.jvm", "check-format")


@nox.session(reuse_venv=True)
def bench(session: nox.Session) -> None:
    """Measure the figures of docs/performance.md, and fail if one misses its target."""
    install(session, "bench")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session(reuse_venv=True)
def soak(session: nox.Session) -> None:
    """Train on felloe's wheel from several threads, and fail if memory grows or the loss does not fall."""
    install_unless_offline(session)
    with tempfile.TemporaryDirectory() as output:
        session.run("wheelyard", "build", "engine", "--no-test", "--output", output)
        (wheel,) = Path(output).glob("*.whl")
        session.run("wheelyard", "run", wheel, "--", Path("benchmarks/soak.py").resolve(), *session.posargs)


@nox.session(name="soak-jvm", reuse_venv=True)
def soak_jvm(session: nox.Session) -> None:
    """Call felloe's Java API from several threads, and fail if native memory grows."""
    install_unless_offline(session)
    session.run("python", "-m", "tools.jvm", "soak", *session.posargs)


@nox.session(reuse_venv=True)
def corpus(session: nox.Session) -> None:
    """Build and smoke-test other people's projects, and write the results into docs/status.md."""
    install(session)
    session.run("python", "-m", "benchmarks.corpus", *session.posargs)


@nox.session(name="gpu-check", reuse_venv=True)
def gpu_check(session: nox.Session) -> None:
    """Run the kernels of whole, split and shrunk libraries on this machine's GPU, and compare the results."""
    install_unless_offline(session)
    session.run("python", "tools/gpu_check.py", *session.posargs)
