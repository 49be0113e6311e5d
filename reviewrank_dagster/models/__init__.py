"""Labels, training and the model file."""
