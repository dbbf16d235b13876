"""Colour and normal maps that keep the samples' detail on coarse levels. See `maps.textured`."""
