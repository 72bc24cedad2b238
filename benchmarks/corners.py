"""The loop through the command line on awkward, generated inputs. Usage: corners.py [NAME]..."""

import shutil
import sys
from functools import partial

import numpy as np
import polars as pl
from common import WORK, data_file, fewlabel_command, read, timed
from PIL import Image

rng = np.random.default_rng(0)


def clusters(rows, classes, width):
    truth = np.arange(rows) % classes
    return (rng.normal(size=(classes, width))[truth] + rng.normal(size=(rows, width))).astype(np.float32), truth


def many_classes(folder):
    vectors, truth = clusters(10_000, 1000, 384)
    np.save(folder / "data.npy", vectors)
    return folder / "data.npy", truth, 2000


def wide_table(folder):
    cells, truth = clusters(10_000, 5, 1500)
    pl.DataFrame(cells).write_csv(folder / "data.csv", float_precision=3)
    return folder / "data.csv", truth, 40


def long_table(folder):
    cells, truth = clusters(500_000, 5, 10)
    pl.DataFrame(cells).write_csv(folder / "data.csv", float_precision=3)
    return folder / "data.csv", truth, 40


def long_texts(folder):
    """Sixty texts of ten reviews each: about 2,300 words."""
    reviews = read(data_file("imdb", "train"))["text"].to_list()
    pl.DataFrame({"text": [" ".join(reviews[at : at + 10]) for at in range(0, 600, 10)]}).write_csv(folder / "data.csv")
    return folder / "data.csv", np.arange(60) % 2, 10


def duplicates(folder):
    rows = read(data_file("banking77", "train")).sample(500, seed=0).sample(100_000, with_replacement=True, seed=0)
    rows.select("text").write_csv(folder / "data.csv")
    return folder / "data.csv", rows["label"].to_numpy(), 100


def large_photos(folder):
    (folder / "data").mkdir()
    for number in range(60):
        small = Image.fromarray(rng.integers(256, size=(75, 100, 3), dtype=np.uint8))
        small.resize((4000, 3000), Image.Resampling.BILINEAR).save(folder / "data" / f"{number:02}.jpg", quality=90)
    return folder / "data", np.arange(60) % 2, 10


CORNERS = {each.__name__: each for each in (many_classes, wide_table, long_table, long_texts, duplicates, large_photos)}


def seconds(*command):
    return f"{command[0]} {timed(partial(fewlabel_command, *command))[0]:.2f}"


print(seconds("--help"))
for name in sys.argv[1:] or CORNERS:
    shutil.rmtree(folder := WORK / name, ignore_errors=True)
    folder.mkdir()
    (data, truth, labels), project, batch = CORNERS[name](folder), folder / "project", folder / "batch.csv"
    times = [seconds("init", project, data), seconds("pick", project, "-n", labels, "-o", batch)]
    picks = read(batch)
    picks.with_columns(label=truth[picks["id"].cast(int)]).write_csv(batch)
    times += [seconds("import", project, batch), seconds("train", project), seconds("pick", project, "-o", batch)]
    times += [seconds("predict", project, "-o", folder / "predictions.csv"), seconds("status", project)]
    print(f"{name}:", ", ".join(times), flush=True)
