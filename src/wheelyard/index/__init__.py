"""Private indexes: the static one in a folder, uploading to a server, and reading either."""
