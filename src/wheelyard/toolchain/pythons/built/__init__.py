"""What nobody publishes, built from Debian's copies of its authors' sources."""
