"""Generates felloe's ctypes and JNA bindings from its C header."""
