"""What a resolver works on: needs, and the wheels that may meet them."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelyard.resolver.catalogue import Offer

# A project, and one of its extras or "".
Key = tuple[str, str]


@dataclass(frozen=True, kw_only=True)
class Need:
    project: str
    extra: str = ""
    specifier: SpecifierSet
    # `==1.0` would also take 1.0+local.
    exactly: Version | None = None

    def __str__(self) -> str:
        return f"{self.project}{f'[{self.extra}]' if self.extra else ''}{self.specifier}"

    def is_met_by(self, offer: Offer) -> bool:
        return self.exactly in (None, offer.version) and self.specifier.contains(offer.version, prereleases=True)


@dataclass(frozen=True)
class Candidate:
    offer: Offer
    extra: str

    @property
    def project(self) -> str:
        return self.offer.project

    def __str__(self) -> str:
        return f"{self.project}{f'[{self.extra}]' if self.extra else ''} {self.offer.version}"
