"""The yardstick on tasks that played no part in choosing the defaults."""

import os
import subprocess
import sys

import polars as pl
from common import SHARED, WORK, fashion_mnist

TASKS = """name,data,encoder,train_rows,test_rows,skewed,metric
fashion_pixels,fashion_pixels,table,5000,1500,no,accuracy
fashion_skewed,fashion_pixels,table,5000,1500,yes,macro-f1
"""


folder = WORK / "held-out"
for part in ("train", "test"):
    pixels, labels = (each[:5000] for each in fashion_mnist(part))
    (folder / "fashion_pixels").mkdir(parents=True, exist_ok=True)
    frame = pl.DataFrame(pixels.reshape(5000, -1).astype(float)).with_columns(label=labels)
    frame.write_parquet(folder / "fashion_pixels" / f"{part}.parquet")
(folder / "tasks.csv").write_text(TASKS)
plain = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # the peers' small products are far slower on several threads
for script in ["peers.py"] * (not (folder / "peers.json").exists()) + ["label_efficiency.py"]:
    subprocess.run([sys.executable, SHARED / "yardstick" / script, "--suite", folder, "--data", folder], env=plain)
