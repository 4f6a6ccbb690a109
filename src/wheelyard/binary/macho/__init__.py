"""macOS binaries."""
