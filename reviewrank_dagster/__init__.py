"""Finds each item's most helpful favourable and critical reviews."""
