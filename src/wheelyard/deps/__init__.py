"""The native libraries that a project is built with."""
