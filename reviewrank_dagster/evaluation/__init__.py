"""Metrics of the model and the baselines, on held-out votes."""
