"""Writes the seeds of the target `tensor_file`, which the tests of `numerics` also read.

`views.npz` has what PyTorch itself loads from `views.pt`, under the names that warpdiff gives.
"""

from pathlib import Path

import numpy as np
import torch

FOLDER = Path(__file__).parent / "tensor_file"

grid = torch.arange(24.0).reshape(4, 6)
waves = torch.complex(grid[0], grid[1])
views = {
    "transposed": grid.T,
    "sliced": grid[1:, ::2],
    "row": grid[2],
    "expanded": grid[0, :2].expand(3, 2),
    "conjugated": waves.conj(),
    "negated": torch._neg_view(torch.arange(-2, 3, dtype=torch.int16)),
    "bf16": grid.to(torch.bfloat16).T,
    "fp8": grid.to(torch.float8_e4m3fn)[1:, 1],
    "empty": torch.ones(0, 3),
}
layer = torch.nn.Linear(2, 1)
layer.load_state_dict({"weight": torch.tensor([[1.0, 2.0]]), "bias": torch.tensor([3.0])})
saved = {"views": views, "layers": [layer.state_dict()], 7: (layer.bias, 0.5, -3), "name": "run"}
torch.save(saved, FOLDER / "views.pt")

loaded = torch.load(FOLDER / "views.pt")
tensors = {f"views.{name}": view for name, view in loaded["views"].items()}
tensors |= {f"layers.0.{name}": value for name, value in loaded["layers"][0].items()}
tensors |= {"7.0": loaded[7][0].detach()}
bits = {torch.bfloat16: torch.uint16, torch.float8_e4m3fn: torch.uint8}
arrays = {
    name: (value.view(bits[value.dtype]) if value.dtype in bits else value).numpy(force=True)
    for name, value in tensors.items()
}
np.savez_compressed(FOLDER / "views.npz", **arrays, **{"7.1": loaded[7][1], "7.2": loaded[7][2]})

# The older format has no checksums, so damage reaches the pickle's reader.
small = {"a": [grid[1:, ::2], waves.conj(), 0.5]}
torch.save(small, FOLDER / "small.pt", _use_new_zipfile_serialization=False)
