"""`python launcher.py COMMAND...` starts Wine as it needs to be started.

Each standard stream that is a file becomes a pipe, as CPython under Wine cannot start with a file there.
"""

import ctypes
import os
import select
import signal
import stat
import subprocess
import sys

_ADDR_NO_RANDOMIZE = 0x40000


def is_file(stream: int) -> bool:
    return stat.S_ISREG(os.fstat(stream).st_mode)


def main() -> int:
    # Debian's Wine has no preloader. A heap at a random address sometimes lies on a page that Windows must have, and
    # the process ends at once. A container may refuse this call.
    ctypes.CDLL(None).personality(_ADDR_NO_RANDOMIZE)
    # Ctrl-C is the child's to handle.
    signal.signal(signal.SIGINT, lambda *_: None)
    stdin = subprocess.Popen(["cat"], stdout=subprocess.PIPE).stdout if is_file(0) else None
    stdout, stderr = (subprocess.PIPE if is_file(stream) else None for stream in (1, 2))
    child = subprocess.Popen(sys.argv[1:], stdin=stdin, stdout=stdout, stderr=stderr)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    destinations = {pipe.fileno(): stream for pipe, stream in ((child.stdout, 1), (child.stderr, 2)) if pipe}
    while destinations:
        ended = child.poll() is not None
        ready = select.select(list(destinations), [], [], 0 if ended else 0.1)[0]
        # One of Wine's daemons may hold a pipe open for ever.
        if ended and not ready:
            break
        for pipe in ready:
            if data := os.read(pipe, 2**16):
                os.write(destinations[pipe], data)
            else:
                del destinations[pipe]
    status = child.wait()
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(main())
