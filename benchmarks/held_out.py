"""The yardstick on tasks that played no part in choosing the defaults.

Fashion-MNIST (Xiao et al. 2017) is read from Debian's package dataset-fashion-mnist.
"""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from common import SHARED, WORK, data_file, read

FASHION = Path("/usr/share/datasets/fashion-mnist")
TASKS = """name,data,encoder,train_rows,test_rows,skewed,metric
fashion_pixels,fashion_pixels,table,5000,1500,no,accuracy
fashion_skewed,fashion_pixels,table,5000,1500,yes,macro-f1
trec_fine,trec_fine,sentence-transformers/all-MiniLM-L6-v2,5452,500,no,accuracy
"""


def fashion(part, kind, header):
    return np.frombuffer(gzip.decompress(next(FASHION.glob(f"{part}-{kind}*")).read_bytes()), np.uint8, offset=header)


folder = WORK / "held-out"
for part, prefix in (("train", "train"), ("test", "t10k")):
    pixels, labels = fashion(prefix, "images", 16).reshape(-1, 28, 28)[:5000], fashion(prefix, "labels", 8)[:5000]
    frames = {
        "fashion_pixels": pl.DataFrame(pixels.reshape(5000, -1).astype(float)).with_columns(label=labels),
        "trec_fine": read(data_file("trec", part)).select("text", label="fine_label"),
    }
    for name, frame in frames.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        frame.write_parquet(folder / name / f"{part}.parquet")
(folder / "tasks.csv").write_text(TASKS)
plain = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # the peers' small products are far slower on several threads
for script in ["peers.py"] * (not (folder / "peers.json").exists()) + ["label_efficiency.py"]:
    subprocess.run([sys.executable, SHARED / "yardstick" / script, "--suite", folder, "--data", folder], env=plain)
