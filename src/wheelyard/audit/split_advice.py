"""For a wheel or a DLL that is too large: what its GPU code takes, and the split that would fit."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from email.message import Message
from pathlib import Path

from wheelyard.audit.findings import Finding
from wheelyard.gpu.arch import GpuSet
from wheelyard.gpu.forecast import describe_architectures, installed_saving, predicted_size
from wheelyard.gpu.library import GpuLibrary, machine_code_gpus
from wheelyard.gpu.licence import reason_to_keep_whole
from wheelyard.gpu.scan import scan_wheel
from wheelyard.gpu.workers import Workers
from wheelyard.sizes import format_size
from wheelyard.wheel import BadWheelError


@dataclass(frozen=True, kw_only=True)
class SplitAdvisor:
    path: Path
    libraries: Sequence[GpuLibrary] = ()
    metadata: Message

    @classmethod
    def read(cls, path: Path) -> SplitAdvisor:
        """A second pass over the wheel. A damaged one, which `split` would refuse, gets no advice."""
        try:
            with Workers() as workers, scan_wheel(path, workers) as wheel:
                return cls(path=path, libraries=wheel.libraries, metadata=wheel.reader.metadata)
        except BadWheelError:
            return cls(path=path, metadata=Message())

    def on_wheel(self, finding: Finding, size: int, limit: int) -> Finding:
        if not self.libraries:
            return finding
        editable = [library for library in self.libraries if not self._why_whole(library)]
        listing = describe_architectures(self.libraries, packed=True)
        advice = self._advice(self.libraries, lambda wanted: predicted_size(size, editable, wanted), limit, "")
        return _extended(finding, f"Its GPU code, as packed: {listing}.", *advice)

    def on_dll(self, finding: Finding, image_size: int, limit: int) -> Finding:
        library = next((each for each in self.libraries if each.member == finding.member), None)
        if library is None:
            return finding
        facts = f"Its GPU code, as installed: {describe_architectures([library], packed=False)}."
        if image_size > limit:
            # No address moves in a split, so only a new build makes the image smaller.
            singles = (GpuSet((gpu,)) for gpu in machine_code_gpus([library]))
            size = max(image_size, library.size)
            fitting = ", ".join(str(each) for each in singles if size - installed_saving(library, each) <= limit)
            advice = "No split would fit: --shrink cuts a DLL's size on disk, not in memory."
            advice += f" A build for one of these should fit: {fitting}." if fitting else ""
            return _extended(finding, facts, advice, fits=False)

        def shrunk(wanted: GpuSet) -> int:
            return library.size - (0 if self._why_whole(library) else installed_saving(library, wanted))

        return _extended(finding, facts, *self._advice([library], shrunk, limit, " --shrink"))

    def _why_whole(self, library: GpuLibrary) -> str | None:
        return reason_to_keep_whole(library, self.metadata, signed=False, licensed=False)

    def _advice(
        self, libraries: Sequence[GpuLibrary], size_of: Callable[[GpuSet], int], limit: int, flags: str
    ) -> tuple[str, bool]:
        """The text, and whether it names a split that fits."""
        sizes = {gpu: size_of(GpuSet((gpu,))) for gpu in machine_code_gpus(libraries)}
        if not sizes:
            return "No split would fit: there is no machine code to choose from.", False
        fitting = ",".join(str(GpuSet((gpu,))) for gpu, size in sizes.items() if size <= limit)
        over = ", ".join(f"{GpuSet((gpu,))} ({format_size(size)})" for gpu, size in sizes.items() if size > limit)
        if fitting:
            text = f"These splits should fit: `wheelyard split {shlex.quote(str(self.path))} --arch {fitting}{flags}`."
            text += f" These would not: {over}." if over else ""
        else:
            text = f"No split would fit: the smallest is about {format_size(min(sizes.values()))}."
        whole = [library for library in libraries if self._why_whole(library)]
        if over and whole:
            largest = max(whole, key=lambda library: library.size)
            text += f" {largest.member} is left whole: {self._why_whole(largest)}."
        return text, bool(fitting)


def _extended(finding: Finding, facts: str, advice: str, fits: bool) -> Finding:
    return replace(finding, message=f"{finding.message} {facts}", mend=advice if fits else f"{advice} {finding.mend}")
