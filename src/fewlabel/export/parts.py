"""An encoder's parts as files and settings."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import first_line, log
from fewlabel.encode.cells import FURTHEST, GAP_WEIGHT
from fewlabel.encode.parts import CellPart, ImagePart, NgramPart, Part, TextPart, VectorPart
from fewlabel.neural.blueprint import Blueprint, TunedPart


def write_part(part: Part, folder: Path, number: int) -> dict[str, Any]:
    """Returns what the runner needs to know of it."""
    path = folder / f"encoder-{number}.onnx"
    match part:
        case VectorPart():
            return {"kind": "vector", "column": part.column}
        case CellPart():
            return {"kind": "cells", **asdict(part), "furthest": FURTHEST, "gap": GAP_WEIGHT}
        case NgramPart():
            np.save(path := path.with_suffix(".npy"), part.axes)
            places = {ngram: place for place, ngram in enumerate(part.ngrams)}
            return {"kind": "ngrams", "columns": part.columns, "axes": path.name, "ngrams": places}
        case TextPart():
            from fewlabel.encode.text_network import TextNetwork

            return _text(TextNetwork(part.checkpoint.folder(), part.layers, True), part.columns, part.prompt, path)
        case ImagePart():
            body: Any = Blueprint("images", part.checkpoint).build()
            return _image(body, part.column, body.reader.side, path)
        case TunedPart(blueprint=Blueprint(medium="images")):
            return _image(part.rebuilt(True), part.columns[0], part.blueprint.size, path)
        case TunedPart() if reader := getattr(part.rebuilt(True), "reader", None):
            return _text(reader, part.columns, part.blueprint.prompt, path)
    raise FewlabelError("Your own text module cannot be exported, as it does its own tokenising; use `network_`.")


def _text(reader: Any, columns: list[str], prompt: str, path: Path) -> dict[str, Any]:
    ids, present = reader.padded([[reader.padding + 5] * length for length in (7, 5, 3)])
    _write_network(reader.model, reader.pool, {"input_ids": ids, "attention_mask": present}, 2, path)
    tokenizer = path.with_name(path.stem.replace("encoder", "tokenizer") + ".json")
    reader.tokenizer.save(str(tokenizer), pretty=False)
    settings = {"columns": columns, "prompt": prompt, "window": reader.window, "padding": reader.padding}
    return {"kind": "text", "network": path.name, "tokenizer": tokenizer.name, **settings}


def _image(body: Any, column: str, side: int, path: Path) -> dict[str, Any]:
    import torch

    pixels = torch.zeros((2, side, side, 3), dtype=torch.uint8, device=next(body.parameters()).device)
    _write_network(body, lambda pixels: body(pixels.permute(0, 3, 1, 2) / 255).flatten(1), {"pixels": pixels}, 1, path)
    return {"kind": "image", "column": column, "side": side, "network": path.name}


def _write_network(weights: Any, work: Callable[..., Any], inputs: dict[str, Any], free_axes: int, path: Path) -> None:
    import torch

    class Whole(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.weights = weights

        def forward(self, *values: torch.Tensor) -> torch.Tensor:
            return work(*values)

    log.info(f"Converting {path.name}.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of every operator of torchvision's
    free = dict.fromkeys(range(free_axes), torch.export.Dim.DYNAMIC)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                Whole().eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["vectors"],
                dynamic_shapes=((free,) * len(inputs),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = first_line(error.__cause__ or error)
        raise FewlabelError(f"This encoder does not convert to ONNX ({reason}); choose another.") from error
    assert program is not None
    for node in program.model.graph.all_nodes():  # each holds a stack trace, with this machine's paths
        node.metadata_props.clear()
    program.save(path)
