"""`python launcher.py IMPORT MODULE ARGUMENT...` runs a repair tool without its compression.

The wheel is packed again afterwards. Deflate would be half of delocate's and delvewheel's time, and they have no
option to turn it off. Given only IMPORT, it imports that while the backend builds, and reads the rest from stdin.
"""

import importlib
import json
import runpy
import sys
import zlib
from contextlib import suppress

if __name__ == "__main__":
    compressor = zlib.compressobj
    zlib.compressobj = lambda _level, *settings: compressor(zlib.Z_NO_COMPRESSION, *settings)
    # A fault shows again when the tool runs, and then in its own part of the log.
    with suppress(Exception):
        importlib.import_module(sys.argv[1])
    sys.argv[:] = sys.argv[2:] or json.loads(sys.stdin.read() or sys.exit(1))
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
