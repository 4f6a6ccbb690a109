"""The debug symbols of a wheel's binaries, kept apart from it."""
