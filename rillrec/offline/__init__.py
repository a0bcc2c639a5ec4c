"""Retraining and evaluation."""
