"""The questions that need Python's help, each named TOPIC_QUESTION."""

import ctypes
import subprocess
import sys

from differential import library

WINDOWS = sys.platform == "win32"
# Python ends the thread when it asks for the interpreter's lock back.
DAEMON_THREAD = """
import sys, threading, time
from differential import libdaemon

def loop():
    while True:
        libdaemon.work()

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

sys.keeps_the_process_alive = Slow()
threading.Thread(target=loop, daemon=True).start()
time.sleep(0.05)
"""


def _python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


def _typed(function, result, *arguments):
    function.restype, function.argtypes = result, arguments
    return function


def long_double_array_through_ctypes():
    values = (ctypes.c_longdouble * 4)(3, 5)
    library("long_double").halve_two(values)
    return f"{values[0]} {values[1]}"


def long_double_call_through_ctypes():
    add = _typed(library("long_double").add, *[ctypes.c_longdouble] * 3)
    return str(add(1.25, 2.5))


def libm_results_unlike_the_platforms():
    """Two good libraries differ in the last bit now and then, so 400 arguments tell them apart."""
    ours, platforms = library("libm"), ctypes.CDLL("ucrtbase" if WINDOWS else "libm.so.6")
    kinds = {"": ctypes.c_double, "f": ctypes.c_float}
    names = ("sin", "cos", "tan", "exp", "exp2", "log", "log2", "log10", "atan", "cbrt", "tanh", "erf", "pow", "fmod")
    unlike = []
    for name, suffix in ((name, suffix) for name in names for suffix in kinds):
        count = 2 if name in ("pow", "fmod") else 1
        types = [kinds[suffix]] * (1 + count)
        one, other = _typed(ours[f"call_{name}{suffix}"], *types), _typed(platforms[name + suffix], *types)
        if any(one(*each) != other(*each) for each in ((0.0371 * step, 1.37)[:count] for step in range(1, 401))):
            unlike.append(name + suffix)
    return " ".join(unlike) or "none"


def sections_destructors():
    return _python("import differential; differential.library('sections').speak_at_exit()").stdout.strip()


def _caught_from_another_library(thrower):
    catch = _typed(library("exceptions").caught_from, ctypes.c_char_p, ctypes.c_void_p)
    return catch(library("thrower")[thrower]).decode()


def exceptions_standard_across_libraries():
    return _caught_from_another_library("throw_standard")


def exceptions_own_across_libraries():
    return _caught_from_another_library("throw_own")


def exceptions_in_flight_across_libraries():
    count = _typed(library("exceptions").while_unwinding, ctypes.c_int, ctypes.c_void_p)
    return str(count(library("thrower").count_in_flight))


def daemon_at_pythons_exit():
    return f"status {_python(DAEMON_THREAD).returncode}"
