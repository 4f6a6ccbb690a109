"""Built wheels beside a published release, or any other wheels: what is lost, changed and added."""
