"""wheelyard's and felloe's interface as facts, each a name and a value. `tools/record_interface.py` stores a release's.

No fact holds the path of an internal module or the name of an internal class, so those are free to change.
"""

import json
import os
import subprocess
import sys

from support.machine import CHECKOUT

RECORDS = CHECKOUT / "tests/samples/interface"
# Ends the name of a fact that lists what a caller must give. Such a list may shrink.
REQUIRES = " requires"


def breaks(recorded, present):
    """What of a release's facts holds no more. A new fact is no break."""
    return [
        f"{name}: was {value!r}, " + (f"is {present[name]!r}" if name in present else "is gone")
        for name, value in recorded.items()
        if name not in present or not _holds(name, value, present[name])
    ]


def _holds(name, was, now):
    # By repr, as 0 == False.
    return set(now) <= set(was) if name.endswith(REQUIRES) else repr(was) == repr(now)


def facts_from_child(module, *arguments, path=()):
    """What a module of this package prints, in a process whose imports and signals it may change."""
    folders = [*map(str, path), str(CHECKOUT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    command = [sys.executable, "-m", f"{__name__}.{module}", *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)}))
