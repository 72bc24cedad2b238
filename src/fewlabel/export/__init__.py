"""A model as a folder that ONNX Runtime runs without fewlabel or torch."""

import json
from importlib.util import find_spec
from pathlib import Path

from fewlabel.core.errors import FewlabelError
from fewlabel.core.files import new_folder
from fewlabel.data.table import Table
from fewlabel.model import Model


def export_model(model: Model, path: Path, examples: Table | None = None) -> str:
    """It is checked on made-up items and on the `examples`, none of which is written. Returns what the check found."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise FewlabelError('Exporting a model needs the onnx extra; in fewlabel\'s folder, run pip install ".[onnx]".')
    from fewlabel.export.check import check_export
    from fewlabel.export.heads import write_head
    from fewlabel.export.papers import model_card, standalone_runner
    from fewlabel.export.parts import write_part

    encoder = model.encoder
    with new_folder(path) as draft:
        write_head(model, draft / "model.onnx")
        settings = {
            "classes": model.classes.tolist(),
            "inputs": encoder.inputs if encoder else {"vector": "vector"},
            "scale": encoder.scale if encoder else 1,
            "parts": (
                [write_part(part, draft, number) for number, part in enumerate(encoder.parts)]
                if encoder
                else [{"kind": "vector", "column": "vector"}]
            ),
        }
        (draft / "settings.json").write_text(json.dumps(settings, ensure_ascii=False, indent=1), encoding="utf-8")
        (draft / "predict.py").write_text(standalone_runner(), encoding="utf-8")
        found = check_export(model, draft, examples)
        (draft / "README.md").write_text(model_card(model, settings, found), encoding="utf-8")
    return found
