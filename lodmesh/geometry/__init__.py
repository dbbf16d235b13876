"""Predicates and mesh structures that the three geometries share."""
