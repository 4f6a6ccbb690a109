"""The `before-all` command."""
