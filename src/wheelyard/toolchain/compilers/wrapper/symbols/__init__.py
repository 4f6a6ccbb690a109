"""What the compiler wrapper does for a build that keeps its debug symbols."""
