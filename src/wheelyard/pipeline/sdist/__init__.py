"""Making a project's sdist, for its wheels to be built from."""
