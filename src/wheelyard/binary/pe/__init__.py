"""Windows binaries."""
