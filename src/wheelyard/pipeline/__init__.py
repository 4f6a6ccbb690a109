"""From a project to tested wheels: the plan, and running its jobs."""
