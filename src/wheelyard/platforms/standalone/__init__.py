"""What the probe script takes along. It runs on the other machine, with only the standard library of Python 3.8."""
