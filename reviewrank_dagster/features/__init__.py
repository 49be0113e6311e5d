"""Canonical tables into features."""
