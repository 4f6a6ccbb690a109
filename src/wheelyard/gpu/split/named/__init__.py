"""The named layout: a common wheel, and a part for each GPU."""
