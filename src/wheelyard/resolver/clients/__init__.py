"""pip and uv, with the user's settings."""
