"""Clustering of weighted points: adaptive, Lloyd, medoids and palettes."""
