"""The Dagster instance, and the processes that run the definitions: in process, the UI and Celery."""
