"""The Dagster definitions: assets with their checks, resources, jobs, sensors and schedules."""
