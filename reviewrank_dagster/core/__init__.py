"""Schemas, settings, partitions and the database: what every other layer builds on."""
