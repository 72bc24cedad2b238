"""When a product of vectors goes to a GPU, and arithmetic that serves NumPy's arrays and torch's tensors alike."""

import shutil
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

FEWEST_OPERATIONS = 1e11  # on less, a CPU is done before torch has been imported


def gpu_for(rows: int, columns: int, width: int) -> "torch.device | None":
    """The CUDA device for a product of that size, if there is one and the product is worth it."""
    if 2 * rows * columns * width < FEWEST_OPERATIONS or not shutil.which("nvidia-smi"):  # it comes with the driver
        return None
    import torch

    return torch.device("cuda") if torch.cuda.is_available() else None


def library_of(array: Any) -> Any:
    return sys.modules[type(array).__module__]
