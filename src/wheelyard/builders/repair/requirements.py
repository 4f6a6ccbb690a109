"""Making a wheel require the builds of the packages whose libraries it links."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelyard.errors import CheckFailedError
from wheelyard.gpu.split.named.metadata import is_optional
from wheelyard.report import ReportedFinding
from wheelyard.resolver.requirements import name_required_by


class Requirements:
    """A wheel's Requires-Dist, on a machine with `markers`. `findings` has a note for each change."""

    def __init__(self, texts: Iterable[str], markers: Mapping[str, str]) -> None:
        self.texts, self._markers = list(texts), dict(markers)
        self.findings: list[ReportedFinding] = []

    def naming(self, project: str) -> list[str]:
        """With those of extras."""
        own = (text for text in self.texts if name_required_by(text) == project)
        return [
            text
            for text in own
            if is_optional(text) or not (marker := Requirement(text).marker) or marker.evaluate(self._markers)
        ]

    def check(self, project: str, linked: Version) -> None:
        for text in self.naming(project):
            if not is_optional(text) and not Requirement(text).specifier.contains(linked, prereleases=True):
                raise CheckFailedError(
                    f"The wheel requires {text}, and was linked to the libraries of {project} {linked}.",
                    f"Ask for the same {project} in [build-system] as in the project's dependencies.",
                )

    def pin(self, project: str, linked: Version) -> None:
        """Each requirement of it keeps its marker and its extras."""
        if not (own := self.naming(project)):
            self.add(f"{project}=={linked.public}")
        for text in own:
            pinned = Requirement(text)
            if not any(
                each.operator == "==" and "*" not in each.version and each.contains(linked) for each in pinned.specifier
            ):
                pinned.specifier, pinned.url = SpecifierSet(f"=={linked.public}"), None
                self.texts[self.texts.index(text)] = str(pinned)
                self._note(f"{pinned}, in place of {text}")

    def add(self, text: str) -> None:
        self.texts.append(str(Requirement(text)))
        self._note(text)

    def _note(self, what: str) -> None:
        message = f"The wheel requires {what}, as it is linked to that build's libraries."
        self.findings.append(ReportedFinding(rule="requirement", severity="note", member=None, message=message))
