"""Killing a piece of work at each of its renames in turn, and at some of its other changes to the disk."""

import itertools
import multiprocessing
import os
import signal
import sys

_OTHER_CHANGES = {"os.link", "os.remove", "os.rmdir", "os.mkdir"}


def _until_killed(work, place, step):
    steps, others = itertools.count(), itertools.count(1)

    def hook(event, arguments):
        if event in ("os.rename", *_OTHER_CHANGES) and str(place) in str(arguments):
            counts = event == "os.rename" or next(others) % 4 == 0
            if counts and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    work()


def killed_at_each_step(prepare, work, place):
    """Yields after each kill. Before each try `place` is prepared, and only changes under it count."""
    for step in itertools.count():
        prepare()
        process = multiprocessing.get_context("fork").Process(target=_until_killed, args=(work, place, step))
        process.start()
        process.join()
        if process.exitcode == 0:
            assert step > 1
            return
        assert process.exitcode == -signal.SIGKILL
        yield step
