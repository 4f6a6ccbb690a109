"""CPython for a target."""
