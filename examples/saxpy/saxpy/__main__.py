"""Try each installed device. A wrong result fails; a missing GPU is only reported."""

import sys

from saxpy import LIBRARIES, saxpy

for device in LIBRARIES:
    try:
        result = saxpy(2, [1, 2], [10, 20], device)
    except RuntimeError as error:
        print(f"{device}: not run: {error}")
        continue
    print(f"{device}: {result}")
    if result != [12, 24]:
        sys.exit("That is wrong.")
