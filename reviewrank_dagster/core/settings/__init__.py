"""A dataset's settings, as in its dataset.toml. One module per group."""
