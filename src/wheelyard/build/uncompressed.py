"""`python uncompressed.py MODULE ARGUMENT...` runs a repair tool without its compression.

The wheel is packed again afterwards. Deflate would be half of delocate's and delvewheel's time, and they have no
option to turn it off.
"""

import runpy
import sys
import zlib

if __name__ == "__main__":
    compressor = zlib.compressobj
    zlib.compressobj = lambda _level, *settings: compressor(zlib.Z_NO_COMPRESSION, *settings)
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
