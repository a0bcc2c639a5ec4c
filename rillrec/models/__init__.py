"""Algorithms and their views: arrays in, arrays out."""
