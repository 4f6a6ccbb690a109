"""The libraries that every link gets. Each is made once for a triple, in zig's cache."""
