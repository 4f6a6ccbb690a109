"""Compare with PyTorch's own arithmetic on the devices that are named, or else on each that the machine has."""

import sys

import torch

from softclip import softclip

for device in sys.argv[1:] or ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]:
    x = torch.linspace(-50, 50, 1001, device=device)
    torch.testing.assert_close(softclip(x, 3), x / (1 + x.abs() / 3))
    print(f"{device}: right, with torch {torch.__version__}")

try:
    softclip(torch.ones(1), -1)
except RuntimeError as error:
    print(f"refused: {error}".splitlines()[0])
else:
    sys.exit("A C++ exception did not arrive.")
