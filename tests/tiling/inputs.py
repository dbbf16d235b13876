"""Small lidar files and rasters of a known landscape."""

import io
import struct

import laspy
import lazrs
import numpy as np
import pyproj
import rasterio

UTM, CORNER = "EPSG:32632", np.array([300_000.0, 5_200_000.0])


def height(x, y):
    return 300 + 9 * np.sin(x / 45) * np.cos(y / 35) + 2 * np.abs(np.sin(x / 19 + y / 23))


def scattered(count, size=400, seed=0):
    return np.random.default_rng(seed).random((count, 2)) * size


def on_ground(plan, corner=CORNER):
    return np.column_stack([plan + corner, height(*plan.T)])


def lidar(path, points, crs=UTM, scale=0.01, **fields):
    """Returns the points as the file holds them."""
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.offsets, header.scales = np.round(points[0]), np.broadcast_to(scale, 3)
    if crs:
        header.add_crs(pyproj.CRS(crs))
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    for name, values in ({"classification": 2} | fields).items():
        las[name] = np.broadcast_to(values, len(points))
    las.write(path)
    return las.xyz


def copc(path, source):
    """The points of a LAS file in an octree of two levels: chunks of unequal sizes."""
    las = laspy.read(source)
    header, record = las.header, lazrs.LazVlr.new_for_compression(7, 0, True)
    centre, half = (header.mins + header.maxs) / 2, (header.maxs - header.mins).max() / 2
    keys = np.column_stack([np.ones(len(las), int), las.xyz > centre])
    keys[::7] = 0
    header.vlrs.insert(0, laspy.VLR("copc", 1, record_data=bytes(160)))
    header.vlrs.append(laspy.vlrs.known.LasZipVlr(record.record_data()))
    header.are_points_compressed = True
    header.write_to(file := io.BytesIO())
    compressor, nodes = lazrs.LasZipCompressor(file, record), np.unique(keys, axis=0)
    compressor.compress_chunks([las.points.array[(keys == n).all(1)].tobytes() for n in nodes])
    compressor.done()
    end = file.seek(0, io.SEEK_END)
    file.seek(header.offset_to_point_data)
    page, start = b"", header.offset_to_point_data + 8
    for node, (count, size) in zip(nodes, lazrs.read_chunk_table(file, record), strict=False):
        page, start = page + struct.pack("<4iQii", *node, start, size, count), start + size
    data = bytearray(file.getvalue() + struct.pack("<H16sHQ32s", 0, b"copc", 1000, len(page), b""))
    struct.pack_into("<QI", data, 235, end, 1)
    struct.pack_into("<5d2Q", data, 375 + 54, *centre, half, 1, len(data), len(page))
    path.write_bytes(data + page)


def heights(rows, columns):
    return height(*np.indices((rows, columns))[::-1] * 3.0).astype(np.float32)


def raster(path, data, crs=UTM, corner=CORNER, cell=3.0, turn=0, **more):
    """`corner` is the north-western one. Returns the centres of all the cells."""
    along, aside = cell * np.cos(turn), cell * np.sin(turn)
    matrix = np.array([[along, aside, corner[0]], [aside, -along, corner[1]]])
    place = rasterio.Affine(*matrix.ravel())
    with rasterio.open(
        path, "w", "GTiff", *data.shape[::-1], 1, crs, place, data.dtype, **more
    ) as file:
        file.write(data, 1)
    row, column = np.indices(data.shape).reshape(2, -1) + 0.5
    return np.column_stack([*(matrix @ [column, row, np.ones(data.size)]), data.ravel()])


def mosaic(path, data, side, without=()):
    """A VRT over files of `side` cells each way, as gdalbuildvrt writes it."""
    sources = ""
    for row, column in side * np.array(list(np.ndindex(*np.floor_divide(data.shape, side)))):
        if (row, column) not in without:
            name, corner = f"{row}_{column}.tif", CORNER + 3.0 * np.array([column, -row])
            raster(path.with_name(name), data[row:, column:][:side, :side], corner=corner)
            size = f'xSize="{side}" ySize="{side}"'
            sources += f"""<SimpleSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>
                <SourceBand>1</SourceBand><SrcRect xOff="0" yOff="0" {size}/>
                <DstRect xOff="{column}" yOff="{row}" {size}/></SimpleSource>"""
    path.write_text(
        f"""<VRTDataset rasterXSize="{data.shape[1]}" rasterYSize="{data.shape[0]}">
        <SRS>{UTM}</SRS><GeoTransform>{CORNER[0]}, 3, 0, {CORNER[1]}, 0, -3</GeoTransform>
        <VRTRasterBand dataType="Float32" band="1">{sources}</VRTRasterBand></VRTDataset>"""
    )
