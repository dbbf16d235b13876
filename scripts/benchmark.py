"""Runs lodmesh beside its peers: python scripts/benchmark.py [AREA [ARGUMENT...]].

The peers come with `pip install ".[benchmark]"`. Run nothing else meanwhile.
"""

import subprocess
import sys
from pathlib import Path

AREAS = {
    path.stem: path for path in sorted(Path(__file__).with_name("benchmarks").glob("[a-z]*.py"))
}


def main() -> None:
    if not set(sys.argv[1:2]) <= AREAS.keys():
        sys.exit(f"the areas are {', '.join(AREAS)}")
    for area in sys.argv[1:2] or AREAS:
        print(f"\n# {area}", flush=True)
        subprocess.run([sys.executable, AREAS[area], *sys.argv[2:]], check=True)


if __name__ == "__main__":
    main()
