"""Many unattended tasks from one file, each with one result."""
