"""What each side of each item is about, and the per-review annotations that pick selection reads."""
