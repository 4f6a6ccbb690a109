"""Compilers, emulators and target Pythons, fetched into the user cache on first use."""
