"""Running a pretrained network fast on whatever hardware there is. Torch is imported only from here on."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers

from fewlabel.core.devices import best_device, best_dtype, mixed_precision
from fewlabel.core.errors import FewlabelError
from fewlabel.core.messages import first_line
from fewlabel.encode.int8 import has_int8, inputs_of_linears
from fewlabel.encode.kernels import quick_kernels

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# Tokens (or image patches) in a batch. On a CPU a batch's activations should stay in one core's cache.
CPU_BATCH_TOKENS = 768
GPU_BATCH_TOKENS = 16_384
MOST_WORKERS = {"cpu": 64, "cuda": 4}  # other devices get one: they may not be safe to share between threads


def load_pretrained(loader: Any, folder: Path, **options: Any) -> Any:
    """`from_pretrained` without its progress bars and reports on unused heads. It never runs a model's own code."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return loader.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError) as error:
        reason = first_line(error)
        raise FewlabelError(f"The encoder in {folder} does not load ({reason}); choose another.") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class Network:
    def __init__(self, folder: Path, trainable: bool = False, int8: bool = False, **config: Any) -> None:
        """`int8` is a wish, which holds where that is quicker."""
        self.device, self.trainable = best_device(), trainable
        self.int8 = int8 and self.device.type == "cpu" and has_int8()
        self.dtype = torch.float32 if trainable else best_dtype(self.device)
        config |= for_training(self.device) if trainable else {"dtype": self.dtype}
        self.model = load_pretrained(transformers.AutoModel, folder, **config).to(self.device).eval()
        self.batch_tokens = CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS

    def map(self, work: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
        quickly = self._quickly

        def run(batch: Batch) -> Result:
            with quickly():
                return work(batch)

        return a_batch_a_core(run, batches, self.device)

    def run_examples(self) -> None:
        """Pass a few fixed items through the model."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        """Packed weights can be neither copied nor pickled."""
        return {name: value for name, value in vars(self).items() if name != "_quickly"}

    @cached_property
    def _quickly(self) -> Callable[[], AbstractContextManager[Any]]:
        if self.device.type == "cpu" and not self.trainable:
            examples = inputs_of_linears(self.model, self.run_examples) if self.int8 else {}
            return quick_kernels(self.model, self.batch_tokens, examples)
        return partial(mixed_precision, self.device, self.trainable)


def a_batch_a_core(work: Callable[[Batch], Result], batches: Sequence[Batch], device: torch.device) -> list[Result]:
    """Without gradients. It beats splitting each small operation, and one's decoding overlaps another's network."""
    cores = torch.get_num_threads()
    workers = max(min(cores, len(batches), MOST_WORKERS.get(device.type, 1)), 1)
    current = None if device.type == "cpu" else torch.accelerator.current_device_index()

    def run(batch: Batch) -> Result:
        torch.set_num_threads(cores // workers)
        with torch.inference_mode(), torch.accelerator.device_index(current):  # a new thread starts on the first GPU
            return work(batch)

    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(run, batches))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def set_dropout(model: torch.nn.Module, dropout: float) -> None:
    """Outside attention alone: within it, dropout is slow on a CPU. Some models keep the rate as a plain number."""
    for name, module in model.named_modules():
        within = "Attention" in type(module).__name__ or name.endswith(("self.dropout", "attention.dropout"))
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0 if within else dropout
        elif isinstance(getattr(module, "dropout", None), float):
            vars(module)["dropout"] = 0.0 if within else dropout


def for_training(device: torch.device) -> dict[str, Any]:
    """Options for loading a model. On a CPU, the fused attention kernel's backward pass is ten times slower."""
    return {"dtype": torch.float32} | ({"attn_implementation": "eager"} if device.type == "cpu" else {})
