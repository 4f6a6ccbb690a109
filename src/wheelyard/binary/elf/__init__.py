"""Linux binaries."""
