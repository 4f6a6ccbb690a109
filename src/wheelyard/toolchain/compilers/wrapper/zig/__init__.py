"""What the compiler wrapper does for zig alone."""
