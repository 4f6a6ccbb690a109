"""Every import resolves on the oldest system and Python that the tags promise."""
