"""What to call a CRS, without the cost of importing pyproj."""

import re


def crs_name(wkt: str) -> str:
    """The CRS's own name, or that of its projection where it has only a placeholder."""
    name = wkt.split('"')[1]
    if name.lower() not in ("", "unknown", "unnamed", "undefined"):
        return name
    method = re.search(r'(?:METHOD|PROJECTION)\["([^"]+)"', wkt)
    return f"custom {method[1].replace('_', ' ')}" if method else "custom"
