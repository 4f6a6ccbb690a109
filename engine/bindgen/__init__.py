"""Generates felloe's ctypes bindings from its C header."""
