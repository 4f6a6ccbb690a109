"""x / (1 + |x| / limit), for tensors of float32 on the CPU or a GPU."""

import torch

from softclip import _ops  # noqa: F401

softclip = torch.ops.softclip.softclip
