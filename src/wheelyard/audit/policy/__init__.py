"""What systems provide, as data."""
