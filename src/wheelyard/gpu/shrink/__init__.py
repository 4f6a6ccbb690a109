"""Taking a split's freed bytes out of its libraries."""
