"""Installing a wheel, loading its binaries and running its tests: here, or by a kit on another machine."""
