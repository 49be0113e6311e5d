"""The two papers' experiments. Nothing here feeds a published model."""
