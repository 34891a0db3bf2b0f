"""Celery workers. They lease tasks from the database, and run each in a warm child process."""
