"""Trains a small convolutional network from several threads, and fails if memory grows or the loss does not fall.

It needs only felloe, on Linux. Each thread has its own network, and all share the batches.
"""

from __future__ import annotations

import argparse
import math
import random
import statistics
import sys
import time
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import felloe

SIDE, CLASSES, BATCH, BATCHES = 16, 4, 16, 8
WEIGHT_SHAPES = [(8, 1, 3, 3), (8, 8, 3, 3), (CLASSES, 8, 4, 4)]
# The first rounds fill the allocators' pools. Each has a least number of steps, so a slow machine learns too.
ROUNDS, WARM_ROUNDS, LEAST_STEPS = 10, 3, 2 * BATCHES
MB = 2**20
ALLOWED_GROWTH = 8 * MB


class Batch(NamedTuple):
    images: felloe.Tensor
    labels: list[int]


class Sample(NamedTuple):
    steps: int
    loss: float
    tensor_bytes: int
    resident_bytes: int


def make_batch(generator: random.Random) -> Batch:
    """Noisy stripes, whose class is their direction."""
    labels = [generator.randrange(CLASSES) for _ in range(BATCH)]
    pixels = array("f")
    for label in labels:
        angle, phase = math.pi * label / CLASSES, generator.uniform(0, math.tau)
        pixels.extend(
            math.sin(1.5 * (row * math.sin(angle) + column * math.cos(angle)) + phase) + generator.gauss(0, 0.5)
            for row in range(SIDE)
            for column in range(SIDE)
        )
    return Batch(felloe.tensor(pixels, (BATCH, 1, SIDE, SIDE)), labels)


class Network:
    """It uses all eight operations, forward and backward."""

    def __init__(self, device: felloe.Device, rate: float, seed: int) -> None:
        generator = random.Random(seed)
        self.device, self.rate = device, rate
        self.weights = [
            array("f", (generator.gauss(0, math.prod(shape[1:]) ** -0.5) for _ in range(math.prod(shape))))
            for shape in WEIGHT_SHAPES
        ]

    def step(self, batch: Batch) -> float:
        """One step of gradient descent. Returns the cross-entropy before it."""
        with felloe.scope():
            first, second, last = map(felloe.tensor, self.weights, WEIGHT_SHAPES)
            layers: list[tuple[str, tuple[object, ...]]] = [
                ("conv2d", (first, 1, 1)), ("relu", ()), ("lrn", (3,)), ("max_pool2d", (2,)),
                ("conv2d", (second, 1, 1)), ("sigmoid", ()), ("avg_pool2d", (2,)), ("tanh", ()),
                ("conv2d", (last,)), ("softmax", (1,)),
            ]  # fmt: skip
            values = [batch.images]
            for name, arguments in layers:
                values.append(getattr(self.device, name)(values[-1], *arguments))
            loss, gradient = cross_entropy(values.pop(), batch.labels)
            weights = reversed(self.weights)
            for name, arguments in reversed(layers):
                result = getattr(self.device, f"{name}_backward")(gradient, values.pop(), *arguments)
                if name == "conv2d":
                    result, slopes = result
                    self._descend(next(weights), slopes)
                gradient = result
        return loss

    def _descend(self, weights: array[float], slopes: felloe.Tensor) -> None:
        for index, slope in enumerate(array("f", slopes.tobytes())):
            weights[index] -= self.rate * slope

    def train(self, batches: list[Batch], until: float) -> tuple[int, float]:
        """Whole passes over the batches. Returns the number of steps, and the mean loss of the last pass."""
        steps, loss = 0, math.nan
        while steps < LEAST_STEPS or time.monotonic() < until:
            loss = statistics.fmean(map(self.step, batches))
            steps += len(batches)
        return steps, loss


def cross_entropy(probabilities: felloe.Tensor, labels: list[int]) -> tuple[float, felloe.Tensor]:
    values = array("f", probabilities.tobytes())
    gradient, loss = array("f", bytes(4 * len(values))), 0.0
    for row, label in enumerate(labels):
        chance = max(values[row * CLASSES + label], 1e-12)
        loss -= math.log(chance) / len(labels)
        gradient[row * CLASSES + label] = -1 / chance / len(labels)
    return loss, felloe.tensor(gradient, probabilities.shape)


def resident_bytes() -> int:
    """Swapped pages count and libraries' pages do not, or the system's reclaiming them would hide a leak."""
    fields = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * sum(int(field[1]) for field in fields if field[0] in ("RssAnon:", "VmSwap:"))


def run_round(networks: list[Network], batches: list[Batch], seconds: float) -> Sample:
    """Memory is read when the threads have ended. The loss is the worst network's."""
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(len(networks)) as pool:
        steps, losses = zip(*pool.map(lambda network: network.train(batches, until), networks), strict=True)
    worst = math.nan if any(map(math.isnan, losses)) else max(losses)
    return Sample(sum(steps), worst, felloe.live_bytes(), resident_bytes())


def failures(first_loss: float, samples: list[Sample]) -> list[str]:
    warm, last = samples[WARM_ROUNDS - 1], samples[-1]
    growth = last.resident_bytes - max(sample.resident_bytes for sample in samples[:WARM_ROUNDS])
    found = []
    if not last.loss < first_loss / 2:
        found.append(f"the loss did not fall to half: it went from {first_loss:.4f} to {last.loss:.4f}")
    if last.tensor_bytes > warm.tensor_bytes:
        found.append(f"tensor memory grew by {last.tensor_bytes - warm.tensor_bytes} bytes")
    if growth > ALLOWED_GROWTH:
        found.append(f"resident memory grew by {growth / MB:.1f} MiB; {ALLOWED_GROWTH // MB} are allowed")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="how long to train (default: 60)")
    parser.add_argument("--threads", type=int, default=4, help="how many networks train at once (default: 4)")
    parser.add_argument("--device", action="append", help="repeat it to share the threads out (default: the best)")
    parser.add_argument("--learning-rate", type=float, default=0.2, help="of gradient descent (default: 0.2)")
    options = parser.parse_args()
    if options.threads < 1 or not 0 <= options.seconds < math.inf:
        parser.error("--threads must be 1 or more, and --seconds 0 or more")
    try:
        devices = [felloe.device(name) for name in options.device or [None]]
    except felloe.DeviceError as error:
        sys.exit(str(error))

    generator = random.Random(0)
    batches = [make_batch(generator) for _ in range(BATCHES)]
    networks = [Network(devices[i % len(devices)], options.learning_rate, seed=i) for i in range(options.threads)]
    first_loss = min(network.step(batches[0]) for network in networks)
    print(f"{options.threads} threads on {', '.join(device.name for device in devices)}; first loss {first_loss:.4f}")
    print(f"{'steps':>9} {'loss':>9} {'tensor bytes':>13} {'resident MiB':>13}")
    samples = []
    for _ in range(ROUNDS):
        samples.append(sample := run_round(networks, batches, options.seconds / ROUNDS))
        memory = f"{sample.tensor_bytes:13} {sample.resident_bytes / MB:13.1f}"
        print(f"{sample.steps:9} {sample.loss:9.4f} {memory}", flush=True)
    found = failures(first_loss, samples)
    print("\n".join(f"FAILED: {each}" for each in found) or f"passed, after {sum(s.steps for s in samples)} steps")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
