"""Clustering of weighted points: adaptive, Lloyd, medoids and palettes."""

from lodmesh.clustering.means import cluster, lloyd
from lodmesh.clustering.medoids import Medoids, kmedoids
from lodmesh.clustering.palette import quantize
from lodmesh.clustering.result import Clustering
from lodmesh.clustering.silhouettes import silhouette, silhouette_report

__all__ = [
    "Clustering",
    "Medoids",
    "cluster",
    "kmedoids",
    "lloyd",
    "quantize",
    "silhouette",
    "silhouette_report",
]
