"""Starting a project off with a config and a workflow."""
