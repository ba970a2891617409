"""The client commands. They import nothing of the service, so that a recorder can install them alone."""
