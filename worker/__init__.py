"""The Celery worker, and the child process in which it trains."""
