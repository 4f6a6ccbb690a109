"""The one reader of cibuildwheel's config."""
