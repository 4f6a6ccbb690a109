"""The probe script. It runs on the other machine, with only the standard library of Python 3.8."""
