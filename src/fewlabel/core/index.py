"""Approximate neighbours by FAISS's inverted lists.

FAISS runs in a process of its own: on macOS its copy of OpenMP and torch's crash a process that loads both.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

ROWS_A_LIST, PROBED = 100, 12
FITTED_ROWS, FITTING_ROUNDS = 20, 4  # for each list's centre, which need only be rough


def indexed_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest points, itself first, and the squared distances. A position is -1 if too few were found."""
    with TemporaryDirectory(prefix="fewlabel-") as folder:
        np.save(Path(folder, "points.npy"), np.ascontiguousarray(points, np.float32))
        # In a session of its own, as the page finishes its last training after a Ctrl-C.
        subprocess.run([sys.executable, "-P", __file__, folder, str(count)], check=True, start_new_session=True)
        return np.load(Path(folder, "positions.npy")), np.load(Path(folder, "distances.npy"))


def _search(folder: Path, count: int) -> None:
    import faiss

    points = np.load(folder / "points.npy", mmap_mode="r")
    centres = faiss.IndexFlatL2(points.shape[1])
    index = faiss.IndexIVFFlat(centres, points.shape[1], len(points) // ROWS_A_LIST)
    index.cp.min_points_per_centroid = index.cp.max_points_per_centroid = FITTED_ROWS
    index.cp.niter, index.nprobe = FITTING_ROUNDS, PROBED
    index.train(points)
    index.add(points)
    order = np.argsort(centres.search(points, 1)[1][:, 0], kind="stable")  # so that the lists stay in the cache
    for name, found in zip(("distances", "positions"), index.search(points[order], count), strict=True):
        np.save(folder / f"{name}.npy", found[np.argsort(order)])


if __name__ == "__main__":
    _search(Path(sys.argv[1]), int(sys.argv[2]))
