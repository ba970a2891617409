"""Sound and learning. Nothing here knows of a database, HTTP or Celery."""
