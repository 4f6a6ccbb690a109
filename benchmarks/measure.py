from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelyard.platforms.targets import BUILD_MACHINE

CHECKOUT = Path(__file__).resolve().parents[1]
WHEELYARD = Path(sys.executable).with_name("wheelyard")
PIP_INSTALL = (sys.executable, "-m", "pip", "install", "--quiet", "--target")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    limit: float | None = None

    @property
    def missed(self) -> bool:
        return self.limit is not None and self.value > self.limit


def run(*command: str | Path, cwd: Path = CHECKOUT, env: Mapping[str, str] | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def build_wheel(source: Path, output: Path, *options: str) -> Path:
    """For this machine, and not tested."""
    run(WHEELYARD, "build", source, "--no-test", "--target", BUILD_MACHINE.name, "--output", output, *options)
    (wheel,) = output.glob("*.whl")
    return wheel


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_seconds(actions: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """After one round to warm up, the actions take turns, so that a change in the machine's speed hits all."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in actions}
