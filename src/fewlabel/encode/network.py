"""Running a pretrained network fast on whatever hardware there is. Torch is imported only from here on."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch
import transformers

from fewlabel.core.errors import FewlabelError

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# Tokens (or image patches) in a batch. On a CPU a batch's activations should stay in one core's cache.
CPU_BATCH_TOKENS = 768
GPU_BATCH_TOKENS = 16_384
MOST_WORKERS = {"cpu": 64, "cuda": 4}  # other devices get one: they may not be safe to share between threads


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if native else torch.float32


def load_pretrained(loader: Any, folder: Path, **options: Any) -> Any:
    """`from_pretrained` without its progress bars and reports on unused heads. It never runs a model's own code."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return loader.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise FewlabelError(f"The encoder in {folder} does not load ({reason}); choose another.") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class Network:
    def __init__(self, folder: Path, **config: Any) -> None:
        self.device = best_device()
        self.dtype = best_dtype(self.device)
        self.model = load_pretrained(transformers.AutoModel, folder, dtype=self.dtype, **config).to(self.device).eval()
        self.batch_tokens = CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS

    def map(self, work: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
        """A batch a core: that beats splitting each small operation, and one's decoding overlaps another's network."""
        cores = torch.get_num_threads()
        workers = max(min(cores, len(batches), MOST_WORKERS.get(self.device.type, 1)), 1)

        def run(batch: Batch) -> Result:
            torch.set_num_threads(cores // workers)
            with torch.inference_mode():
                return work(batch)

        pool = ThreadPoolExecutor(workers)
        try:
            return list(pool.map(run, batches))
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(cores)
