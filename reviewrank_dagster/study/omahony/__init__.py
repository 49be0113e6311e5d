"""O'Mahony and Smyth (2009), "A Classification-based Review Recommender"."""
