"""Publishing to an index on a server."""
