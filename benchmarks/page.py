"""From a key to the next item on screen, with 100,000 items and the model learning behind the page."""

import re
import shutil
import subprocess
import sys
import time

import numpy as np
import polars as pl
from common import WORK, data_file, read, yardstick_vectors
from playwright.sync_api import sync_playwright

from fewlabel import Project

ITEMS, KEYS, PAUSE = 100_000, 300, 0.2
# From the key's own timestamp to the end of the first frame that shows another item.
STOPWATCH = """() => {
    window.waits = [];
    const item = document.getElementById("item");
    addEventListener("keydown", (event) => {
        const before = item.dataset.id;
        const look = () => item.dataset.id && item.dataset.id !== before
            ? setTimeout(() => waits.push(performance.now() - event.timeStamp)) : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }, true);
}"""

# Ten jittered copies of banking77's vectors, each shown with its text.
rng, folder = np.random.default_rng(0), WORK / "page"
rows = np.arange(ITEMS) % 10_000
vectors = yardstick_vectors("banking77")["X"][rows] + rng.normal(0, 0.02, (ITEMS, 384)).astype(np.float32)
shutil.rmtree(folder, ignore_errors=True)
frame = pl.DataFrame({"text": read(data_file("banking77", "train"))["text"].gather(rows), "vector": vectors})
project = Project.init(folder, frame, inputs="vector")
for number in range(150):
    project.add_class(f"class {number}")

command = [sys.executable, "-m", "fewlabel", "label", folder, "--no-open", "--port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
    address = next(filter(None, (re.search(r"http://\S+", line) for line in server.stdout)))[0]
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(address)
    page.wait_for_selector("#item:not([data-id=''])")
    page.evaluate(STOPWATCH)
    for key in rng.integers(10, size=KEYS):
        page.keyboard.press(str(key))
        time.sleep(PAUSE)
    page.wait_for_selector("#saving:text-is('Saved')")
    waits = page.evaluate("waits")
    server.kill()
print(
    f"{len(waits)} keys: median {np.median(waits):.0f} ms, 95th percentile {np.percentile(waits, 95):.0f} ms, "
    f"longest {max(waits):.0f} ms"
)
print(f"{project.status()['labelled']} labels stored")
