"""The least machine that a wheel's tag promises: loading the wheel there, and saying what was not tried."""
