"""The wheels that a kit's tests need, for each Python. The cache remembers them, for an export with no network."""

from __future__ import annotations

import shutil
import sys
import zipfile
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelyard.cache import fingerprint
from wheelyard.errors import BadInputError, CheckFailedError
from wheelyard.files import read_text, sha256_of, write_text
from wheelyard.passwords import without_secrets
from wheelyard.platforms.interpreter import Interpreter
from wheelyard.platforms.machine import newer_macos_platforms, oldest_machine
from wheelyard.platforms.targets import Target
from wheelyard.process import CommandFailedError
from wheelyard.resolver.catalogue import Catalogue
from wheelyard.resolver.clients.uv import JobUv, describe_requirements, has_own_settings
from wheelyard.resolver.configured import ConfiguredIndexes, configured_constraints, index_of_wheel
from wheelyard.resolver.resolve import NoWheelsError, resolve
from wheelyard.wheel import WheelName, WheelReader
from wheelyard.workspace import Workspace

_WHY_NONE = "why-none.txt"
_MEND = "Loosen the requirement, give it a marker that leaves this target out, or put its wheel on your index."


@dataclass(frozen=True)
class KitPackages:
    workspace: Workspace
    target: Target
    # The wheels under test, which requirements name by their URLs.
    own: Sequence[Path]
    indexes: ConfiguredIndexes
    pool: Executor

    def download(self, requirements: Sequence[str], python: Interpreter) -> list[Path]:
        """All but `own`. Copy them, as they lie in the cache or an index. Raises NoWheelsError if nothing fits."""
        wanted, constraints = list(map(Requirement, requirements)), configured_constraints(uv_files=False)
        entry = f"target-wheels/{self._key(wanted, constraints, python)}"
        if self.workspace.cache.offline:
            folder = self.workspace.downloaded(entry, describe_requirements(requirements), lambda _: None)
            if (folder / _WHY_NONE).exists():
                raise NoWheelsError(read_text(folder / _WHY_NONE), _MEND)
            return sorted(folder.glob("*.whl"))
        try:
            wheels = self._fetch(wanted, constraints, python)
        except NoWheelsError as error:
            detail = "".join(f"\n  {line}" for line in error.cause.splitlines())
            cause = f"No wheels meet the requirements on {self.target.name} with Python {python}:{detail}"
            self._remember(entry, [], cause)
            raise NoWheelsError(cause, _MEND) from error
        self._remember(entry, wheels)
        return wheels

    def _fetch(self, wanted: Sequence[Requirement], constraints: list[Requirement], python: Interpreter) -> list[Path]:
        names = [WheelName.parse(wheel.name) for wheel in self.own]
        # A machine that runs the wheel takes its tags, even if they are newer than the target's.
        own_platforms = [tag for name in names for tag in name.platform_tags if tag != "any"]
        machine = oldest_machine(self.target, python, [*newer_macos_platforms(self.target), *own_platforms])
        catalogue = Catalogue(machine, None, self.indexes, wanted, self.pool)
        self._follow_urls(catalogue, wanted, [""], set())
        pins = self._pins_of_uv(wanted, python) if has_own_settings() else {}
        offers = resolve(catalogue, wanted, [*constraints, *pins], [], must_have_extras=False)
        own = {canonicalize_name(name.distribution) for name in names}
        fetched = catalogue.download(offer for offer in offers if offer.project not in own)
        for offer, path in fetched.items():
            if pins and offer.project not in catalogue.by_url:
                _require_chosen(offer.project, path, pins)
        return sorted(fetched.values(), key=lambda path: path.name)

    def _follow_urls(
        self, catalogue: Catalogue, requirements: Iterable[Requirement], extras: Sequence[str], seen: set[Requirement]
    ) -> None:
        """Give the catalogue each wheel that is named by URL, before any index is asked."""
        for each in requirements:
            if each.url and each not in seen and any(catalogue.applies(each, extra) for extra in extras):
                seen.add(each)
                project, index = canonicalize_name(each.name), index_of_wheel(each.url, self.workspace.progress)
                if catalogue.by_url.setdefault(project, index).files(project) != index.files(project):
                    raise BadInputError(f"{each.name} is required from two URLs.", "Keep one of them.")
                for offer in catalogue.offers(project, SpecifierSet()):
                    self._follow_urls(catalogue, offer.requires, ["", *each.extras], seen)

    def _pins_of_uv(self, wanted: Iterable[Requirement], python: Interpreter) -> dict[Requirement, str]:
        """Settings that only uv can read, like `exclude-newer`, come as the versions and hashes that they lead to."""
        texts = list(map(str, wanted))
        for wheel in self.own:
            stand_in = _stand_in(wheel, self.workspace.root)
            texts = [text.replace(wheel.resolve().as_uri(), stand_in.as_uri()) for text in texts]
        uv = JobUv(self.workspace, describe_requirements(texts))
        try:
            lines = uv.resolve(Path(sys.executable), texts, version=python, target=self.target, with_hashes=True)
        except CommandFailedError as error:
            if "No solution found" not in error.output:
                raise
            raise NoWheelsError(without_secrets(error.output.strip())) from error
        return {Requirement(pin): hashes for pin, _, hashes in (line.partition(" --hash") for line in lines)}

    def _key(self, wanted: Iterable[Requirement], constraints: Iterable[Requirement], python: Interpreter) -> str:
        """It outlasts a new build of the wheels, as long as they need the same."""
        texts = list(map(str, wanted))
        for wheel in self.own:
            with WheelReader(wheel) as reader:
                texts = [text.replace(wheel.resolve().as_uri(), "") for text in texts]
                texts += reader.metadata.get_all("Requires-Dist", [])
        return fingerprint(sorted(texts), list(constraints), self.indexes.locations, self.target.name, python)

    def _remember(self, entry: str, wheels: Iterable[Path], why_none: str | None = None) -> None:
        def fill(folder: Path) -> None:
            if why_none:
                write_text(folder / _WHY_NONE, why_none)
            for wheel in wheels:
                shutil.copyfile(wheel, folder / wheel.name)

        self.workspace.cache.discard(entry)
        self.workspace.cached(entry, fill)


def _stand_in(wheel: Path, folder: Path) -> Path:
    """A pure wheel with the same metadata: uv refuses one whose tag is newer than the target's, or is plain Linux."""
    with WheelReader(wheel) as reader:
        name, dist_info, metadata = reader.name, reader.dist_info, reader.read(f"{reader.dist_info}/METADATA")
    path = folder / f"{name.distribution}-{name.version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{dist_info}/METADATA", metadata)
        archive.writestr(f"{dist_info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{dist_info}/RECORD", "".join(f"{dist_info}/{each},,\n" for each in ("METADATA", "WHEEL")))
    return path


def _require_chosen(project: str, wheel: Path, pins: dict[Requirement, str]) -> None:
    """uv.toml may name a private index, whose project must not come from another."""
    hashes = [hashes for pin, hashes in pins.items() if pin.name == project]
    if not any(not each or sha256_of(wheel) in each for each in hashes):
        raise CheckFailedError(
            f"{wheel.name} is not a file that uv would install with your settings.",
            "If uv.toml names the index of that project, name it in UV_INDEX too.",
        )
