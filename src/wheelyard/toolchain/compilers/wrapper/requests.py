"""Asking the job that runs the build for something. on_demand.py answers."""

import os
import time

from wheelyard.toolchain.compilers.wrapper.common import RefusedFlagError


def fetched(name: str) -> str:
    """The folder of a part of the compiler that is fetched when it is first wanted."""
    folder = os.environ["WHEELYARD_REQUESTS"]
    answer = f"{folder}/{name}.answer"
    while not os.access(answer, os.F_OK):
        if not os.access(folder, os.W_OK):
            raise RefusedFlagError(f"The compiler's {name} is fetched only in a build that keeps its variables.")
        os.close(os.open(f"{folder}/{name}.wanted", os.O_CREAT | os.O_WRONLY, 0o600))
        time.sleep(0.05)
    with open(answer, encoding="utf-8") as file:  # noqa: PTH123
        state, _, text = file.read().partition("\n")
    if state != "ready":
        raise RefusedFlagError(text)
    return text


def say(text: str) -> None:
    """Show it on the user's screen, once for each job."""
    folder = os.environ.get("WHEELYARD_REQUESTS", "")
    if os.access(folder, os.W_OK):
        notice = f"{folder}/{os.getpid()}"
        with open(notice, "w", encoding="utf-8") as file:  # noqa: PTH123
            file.write(text)
        os.rename(notice, f"{notice}.say")  # noqa: PTH104
