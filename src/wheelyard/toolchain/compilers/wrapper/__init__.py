"""What runs for each compiler call of a build. It is copied into the cache, and imports little."""
