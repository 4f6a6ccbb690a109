"""A project's files: which they are, and a copy of them that builds as the original does."""
