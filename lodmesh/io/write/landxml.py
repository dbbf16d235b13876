"""A LandXML 1.2 TIN surface. Points are northing, easting, elevation."""

from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
from pyproj.exceptions import CRSError

from lodmesh.io.names import printable
from lodmesh.io.write.asset import Asset
from lodmesh.io.write.staging import atomic
from lodmesh.io.write.text import write_rows
from lodmesh.prepare.crs import parsed
from lodmesh.prepare.names import crs_name

_METRIC = (
    '<Metric areaUnit="squareMeter" linearUnit="{}" volumeUnit="cubicMeter" '
    'temperatureUnit="celsius" pressureUnit="milliBars"/>'
)
_IMPERIAL = (
    '<Imperial areaUnit="squareFoot" linearUnit="{}" volumeUnit="cubicYard" '
    'temperatureUnit="fahrenheit" pressureUnit="inchHG"/>'
)
_UNITS = {
    "m": _METRIC.format("meter"),
    "km": _METRIC.format("kilometer"),
    "cm": _METRIC.format("centimeter"),
    "mm": _METRIC.format("millimeter"),
    "in": _IMPERIAL.format("inch"),
    "ft": _IMPERIAL.format("foot"),
    "us-ft": _IMPERIAL.format("USSurveyFoot"),
}
# The schema demands a date and a time. Fixed ones keep the bytes the same from run to run.
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<LandXML xmlns="http://www.landxml.org/schema/LandXML-1.2" version="1.2" \
date="1970-01-01" time="00:00:00">
<Units>{units}</Units>
{crs}<Application name="lodmesh"/>
<Surfaces><Surface name={name}><Definition surfType="TIN">
<Pnts>
"""


def write(asset: Asset, path: Path) -> None:
    mesh = asset.mesh
    units, crs = _UNITS[mesh.frame.units or "m"], _coordinate_system(mesh.crs) if mesh.crs else ""
    east, north, height = mesh.vertices.T
    with atomic(path) as draft, draft.open("wb") as file:
        file.write(_HEAD.format(units=units, crs=crs, name=quoteattr(asset.name)).encode())
        write_rows(file, '<P id="{}">{} {} {}</P>', [np.arange(len(east)) + 1, north, east, height])
        file.write(b"</Pnts>\n<Faces>\n")
        write_rows(file, "<F>{} {} {}</F>", (mesh.faces + 1).T)
        file.write(b"</Faces>\n</Definition></Surface></Surfaces>\n</LandXML>\n")


def _coordinate_system(text: str) -> str:
    crs = parsed(text)
    code = crs.to_2d().to_epsg(min_confidence=90)
    attributes = {"name": crs_name(crs.to_wkt()), "epsgCode": code}
    try:
        attributes["ogcWktCode"] = crs.to_wkt("WKT1_GDAL")  # the form of LandXML 1.2's time
    except CRSError:
        attributes["ogcWktCode"] = crs.to_wkt()
    pairs = (
        f"{name}={quoteattr(printable(str(value)))}" for name, value in attributes.items() if value
    )
    return f"<CoordinateSystem {' '.join(pairs)}/>\n"
