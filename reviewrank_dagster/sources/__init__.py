"""Users' files into the canonical tables."""
