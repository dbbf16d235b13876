"""Files in and out."""

import os

type PathLike = str | os.PathLike[str]
