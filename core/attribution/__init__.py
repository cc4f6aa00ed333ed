"""Heatmaps: which pixels speak for a class, and where uncertainty comes from."""
