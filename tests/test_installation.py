"""The built wheel, away from this checkout. It borrows the other packages of the environment that runs the tests."""

import re
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx

ROOT = Path(__file__).parent.parent
WATCHING_THE_NETWORK = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto") and "127.0.0.1" not in repr(arguments):
        open("network.txt", "a").write(repr(arguments))

sys.addaudithook(watch)
"""


def test_the_wheel_runs_the_demo_and_the_page_and_calls_nobody(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", "dist", ROOT], check=True)
    venv.create("elsewhere", symlinks=True)
    programs, (packages,) = tmp_path / "elsewhere" / "bin", Path("elsewhere").glob("lib/*/site-packages")
    (wheel,) = Path("dist").glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-deps", wheel], check=True
    )
    (packages / "watching.py").write_text(WATCHING_THE_NETWORK)
    (packages / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport watching\n")

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(packages / "fewlabel") == files(ROOT / "src" / "fewlabel")
    where = subprocess.check_output([programs / "python", "-c", "import fewlabel; print(fewlabel.__file__)"], text=True)
    assert "elsewhere" in where
    for command in (["demo", "digits", "--folder", "digits"], ["report", "digits"], ["export", "digits", "-o", "onnx"]):
        subprocess.run([programs / "fewlabel", *command], check=True)

    label = [programs / "fewlabel", "label", "digits", "--port", "0", "--no-open"]
    with subprocess.Popen(label, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            page = httpx.get(address, timeout=60, trust_env=False).text
            (script,) = re.findall(r'<script[^>]* src="/?([^"]+)"', page)
            assert "import" in httpx.get(address + script, trust_env=False).text
        finally:
            server.send_signal(signal.SIGINT)
    assert not Path("network.txt").exists()
