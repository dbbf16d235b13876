"""The program that runs a local cluster: it prints the address, and ends when its input does."""

import logging
import os
import sys
import tempfile
from contextlib import suppress
from typing import Any

LOOPBACK = "127.0.0.1"
SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Monitors that nobody reads would take their time from the workers' cores.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.active-memory-manager.start": False,
    # Dask's own setting gives freed memory back at once, and each new array pays for it again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 128 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 << 20,
}


def main(count: int) -> None:
    import dask
    import psutil
    from distributed import LocalCluster

    local_cluster: Any = LocalCluster
    with tempfile.TemporaryDirectory() as folder:
        dask.config.set(SETTINGS | {"temporary-directory": folder})
        cluster = local_cluster(
            n_workers=count,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # results are tiny, so a worker has nothing that it could spill
            silence_logs=logging.CRITICAL,
        )
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()
        # An orderly close would wait for running tasks, and no worker holds anything of value.
        cluster.loop.add_callback(cluster.loop.stop)
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                child.kill()
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
