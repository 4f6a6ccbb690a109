"""Projects' CI: the config and workflow that `init` writes, and the release check."""
