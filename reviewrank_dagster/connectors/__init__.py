"""Object storage, databases and webhooks, in and out."""
