"""Ghenai, "What makes a review useful, funny or cool on Yelp.com"."""
