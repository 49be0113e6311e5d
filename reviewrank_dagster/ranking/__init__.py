"""Predictions and votes into scores, picks and reasons."""
