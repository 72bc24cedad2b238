"""Approximate neighbours by FAISS's inverted lists.

FAISS runs in a process of its own: on macOS its copy of OpenMP and torch's crash a process that loads both.
"""

import io
import subprocess
import sys

import numpy as np

LISTS, PROBED = 256, 10
ROWS_A_LIST = 40  # that the lists' centres are fitted to; FAISS asks for 39


def indexed_neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest points, itself first, and the squared distances. A position is -1 if too few were found."""
    np.save(sent := io.BytesIO(), np.ascontiguousarray(points, np.float32))
    command = [sys.executable, "-P", __file__, str(count)]
    # In a session of its own, as the page finishes its last training after a Ctrl-C.
    ended = subprocess.run(command, input=sent.getbuffer(), stdout=subprocess.PIPE, check=True, start_new_session=True)
    found = np.load(io.BytesIO(ended.stdout))
    return found["positions"], found["distances"]


def _serve(count: int) -> None:
    import faiss

    points = np.load(io.BytesIO(sys.stdin.buffer.read()))
    width = points.shape[1]
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, min(LISTS, len(points) // ROWS_A_LIST))
    index.cp.max_points_per_centroid, index.nprobe = ROWS_A_LIST, PROBED
    index.train(points)
    index.add(points)
    distances, positions = index.search(points, count)
    np.savez(found := io.BytesIO(), positions=positions, distances=distances)
    sys.stdout.buffer.write(found.getbuffer())


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
