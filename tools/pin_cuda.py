"""Pin NVIDIA's wheels that make up each toolkit, for each target, by version and SHA-256.

Edit VERSIONS, and run `python tools/pin_cuda.py`.
"""

from __future__ import annotations

from wheelyard.files import write_text
from wheelyard.platforms.targets import TARGETS, target_of_wheel
from wheelyard.progress import Progress
from wheelyard.resolver.configured import configured_indexes
from wheelyard.toolchain.cuda.parts import PINS_FILE

# Those that the project cuda-toolkit 12.9.1 and 13.0.2 names. It names no cuDNN or NCCL.
VERSIONS = {
    "12.9": {
        "cudart": "nvidia-cuda-runtime-cu12==12.9.79",
        "cccl": "nvidia-cuda-cccl-cu12==12.9.27",
        "cublas": "nvidia-cublas-cu12==12.9.1.4",
        "cudnn": "nvidia-cudnn-cu12==9.13.0.50",
        "curand": "nvidia-curand-cu12==10.3.10.19",
        "cusparse": "nvidia-cusparse-cu12==12.5.10.65",
        "nccl": "nvidia-nccl-cu12==2.27.7",
    },
    "13.0": {
        "cudart": "nvidia-cuda-runtime==13.0.96",
        "cccl": "nvidia-cuda-cccl==13.0.85",
        "cublas": "nvidia-cublas==13.1.0.3",
        "cudnn": "nvidia-cudnn-cu13==9.13.0.50",
        "curand": "nvidia-curand==10.4.0.35",
        "cusparse": "nvidia-cusparse==12.6.3.3",
        "nccl": "nvidia-nccl-cu13==2.27.7",
    },
}


def main() -> None:
    indexes, lines = configured_indexes(Progress()), ["# Written by tools/pin_cuda.py."]
    for toolkit, parts in VERSIONS.items():
        for target in (each for each in TARGETS if not each.no_cuda_because):
            lines += ["", f'["{toolkit}".{target.name}]']
            for part, pin in parts.items():
                project, _, version = pin.partition("==")
                lines += [
                    f'{part} = ["{file.filename}", "{file.sha256}"]'
                    for file in indexes.files(project)
                    if str(file.version) == version
                    and file.wheel
                    and target_of_wheel(file.wheel.platform_tags) == target
                ][:1]
    write_text(PINS_FILE, "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
