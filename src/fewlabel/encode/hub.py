"""Finding a pretrained model, by name or in a folder, and reading how its authors say to use it."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import first_line, log
from fewlabel.core.records import storable

SETTINGS_FILES = ["*.json", "*.txt", "*.model"]
IMAGE_KEYS = {"num_channels", "pretrained_cfg"}  # in an image model's config, of transformers or of timm
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


@storable
@dataclass(frozen=True)
class Checkpoint:
    """A model pinned to its weights: by commit on the Hugging Face hub, or by a hash of a folder's weights."""

    name: str
    revision: str

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        local = Path(name).expanduser()
        if not local.is_dir():
            return cls(name, _snapshot(name, None).name)
        if not (local / "config.json").is_file():
            raise FewlabelError(f"{local} has no config.json; give the folder that `save_pretrained` wrote.")
        return cls(str(local.resolve()), _weights_digest(local))

    def folder(self) -> Path:
        local = Path(self.name)
        if not self.revision.startswith("sha256:"):
            return _snapshot(self.name, self.revision)
        if _weights_digest(local) != self.revision:
            raise FewlabelError(f"The encoder in {local} is missing or has changed; put the original back.")
        return local

    def reads_images(self) -> bool:
        folder = self.folder()
        return (folder / "preprocessor_config.json").is_file() or bool(
            IMAGE_KEYS & read_settings(folder, "config.json").keys()
        )

    def prompt(self) -> str:
        """What the model expects before a text that is to be classified."""
        folder = self.folder()
        settings = read_settings(folder, "config_sentence_transformers.json")
        prompts = {name.lower(): prompt for name, prompt in settings.get("prompts", {}).items()}
        stated = prompts.get("classification") or prompts.get((settings.get("default_prompt_name") or "").lower())
        # E5's prefix is in its model card alone. A copy in a folder of another name is known by its card or config.
        card = folder / "README.md"
        origin = f"{self.name} {read_settings(folder, 'config.json').get('_name_or_path', '')}"
        is_e5 = re.search(r"\be5-(small|base|large)", origin) or (card.is_file() and b'"query: "' in card.read_bytes())
        return stated or ("query: " if is_e5 else "")


def read_settings(folder: Path, name: str) -> Any:
    path = folder / name
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _weights_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in _weights(folder):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"


def _weights(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))


def _is_whole(folder: Path) -> bool:
    """Weights are fetched last, so an interrupted download has none, or not all of its shards."""
    weights = _weights(folder)
    shards = re.search(r"-of-(\d+)\.", weights[0].name) if weights else None
    return len(weights) >= (int(shards[1]) if shards else 1)


def _snapshot(name: str, revision: str | None) -> Path:
    """The cached copy if there is one, so that nothing waits for the network once a model is downloaded."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        log.info(f"Downloading {name}; this happens once.")
        for patterns in (SETTINGS_FILES, ["*.safetensors"], ["pytorch_model*.bin"]):
            found = snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns=OTHER_RUNTIMES)
            if patterns is not SETTINGS_FILES and _is_whole(Path(found)):
                return Path(found)
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's errors
        reason = first_line(error)
        raise FewlabelError(
            f"The encoder {name} is not on this machine and did not download ({reason}); "
            "check its name and the connection, or give a model's folder."
        ) from error
    raise FewlabelError(f"{name} has no PyTorch weights; choose another encoder.")
