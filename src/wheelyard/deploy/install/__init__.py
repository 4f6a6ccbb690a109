"""Installing from a private index."""
