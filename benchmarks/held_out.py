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
from common import SHARED, WORK

FASHION = Path("/usr/share/datasets/fashion-mnist")
TASKS = """name,data,encoder,train_rows,test_rows,skewed,metric
fashion_pixels,fashion_pixels,table,5000,1500,no,accuracy
fashion_skewed,fashion_pixels,table,5000,1500,yes,macro-f1
"""


def fashion(part, kind, header):
    return np.frombuffer(gzip.decompress(next(FASHION.glob(f"{part}-{kind}*")).read_bytes()), np.uint8, offset=header)


folder = WORK / "held-out"
for part, prefix in (("train", "train"), ("test", "t10k")):
    pixels, labels = fashion(prefix, "images", 16).reshape(-1, 28, 28)[:5000], fashion(prefix, "labels", 8)[:5000]
    (folder / "fashion_pixels").mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame(pixels.reshape(5000, -1).astype(float)).with_columns(label=labels)
    frame.write_parquet(folder / "fashion_pixels" / f"{part}.parquet")
(folder / "tasks.csv").write_text(TASKS)
plain = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # the peers' small products are far slower on several threads
for script in ["peers.py"] * (not (folder / "peers.json").exists()) + ["label_efficiency.py"]:
    subprocess.run([sys.executable, SHARED / "yardstick" / script, "--suite", folder, "--data", folder], env=plain)
