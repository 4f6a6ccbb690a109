"""The index in a folder: its records, its pages and its server."""
