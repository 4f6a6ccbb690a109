"""What is to be built: a project, its sources, and its config for each job."""
