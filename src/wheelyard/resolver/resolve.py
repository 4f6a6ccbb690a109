"""Resolving for a machine's own tags and markers. pip reads markers for its host, and uv lacks some platforms."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver
from resolvelib.structs import RequirementInformation

from wheelyard.errors import BadInputError, CheckFailedError, suggest
from wheelyard.resolver.catalogue import Catalogue, Offer
from wheelyard.resolver.choose import yanked_notes
from wheelyard.resolver.needs import Candidate, Key, Need
from wheelyard.resolver.newest_first import newest_first

_MOST_ROUNDS = 20_000
_MOST_NEEDS_SHOWN = 8


class NoWheelsError(CheckFailedError):
    """No set of wheels meets the requirements on the machine."""


_Cause = RequirementInformation[Need, Candidate]


def resolve(
    catalogue: Catalogue,
    wanted: Sequence[Requirement],
    constraints: Sequence[Requirement],
    notes: list[str],
    *,
    must_have_extras: bool = True,
    excluded: Collection[str] = (),
) -> list[Offer]:
    """One wheel of each project that is needed. `notes` gains what the user should know.

    A requirement of one of the `excluded` projects, whose names are normalised, is taken to be met.
    """
    provider, reporter = _Provider(catalogue, constraints, excluded), _Reporter()
    roots = provider.needs([each for each in wanted if catalogue.applies(each)], None)
    if not roots:
        raise BadInputError("The markers of every requirement leave the machine out, so there is nothing to bundle.")
    try:
        chosen: Mapping[Key, Candidate] = (
            newest_first(roots, provider.offers, provider.get_dependencies)
            or Resolver(provider, reporter).resolve(roots, max_rounds=_MOST_ROUNDS).mapping
        )
    except ResolutionImpossible as error:
        raise _explain(provider, reporter, list(error.causes)) from None
    except ResolutionTooDeep:
        raise CheckFailedError(
            f"No set of versions was found in {_MOST_ROUNDS} rounds.", "Give the requirements lower bounds."
        ) from None
    for (project, extra), candidate in chosen.items():
        offer = candidate.offer
        if extra and extra not in offer.extras:
            lacking = f"{project} {offer.version} has no extra {extra!r}."
            if must_have_extras and any((need.project, need.extra) == (project, extra) for need in roots):
                raise BadInputError(lacking, suggest(extra, sorted(offer.extras)) if offer.extras else "It has none.")
            notes.append(f"{lacking} A dependency asks for it.")
        if not extra:
            notes += yanked_notes([offer.file])
    for need in roots:
        notes += _if_not_newest(provider, reporter, need, chosen[need.project, ""].offer.version)
    return [candidate.offer for (_, extra), candidate in sorted(chosen.items()) if not extra]


class _Provider(AbstractProvider[Need, Candidate, Key]):
    def __init__(self, catalogue: Catalogue, constraints: Sequence[Requirement], excluded: Collection[str]) -> None:
        self.catalogue, self._excluded = catalogue, excluded
        self.limits: dict[str, SpecifierSet] = {}
        for each in filter(catalogue.applies, constraints):
            name = canonicalize_name(each.name)
            self.limits[name] = self.limited(name, [each.specifier])

    def limited(self, project: str, specifiers: Iterable[SpecifierSet]) -> SpecifierSet:
        return functools.reduce(operator.and_, specifiers, self.limits.get(project, SpecifierSet()))

    def needs(self, requirements: Iterable[Requirement], parent: Candidate | None) -> list[Need]:
        found = []
        for each in (each for each in requirements if canonicalize_name(each.name) not in self._excluded):
            if each.url and canonicalize_name(each.name) not in self.catalogue.by_url:
                raise BadInputError(
                    f"{parent or 'A requirement'} asks for {each.name} by URL, and only indexes are read.",
                    "Put its wheel in your index or in pip's find-links, and require it by name.",
                )
            for extra in ("", *sorted(map(canonicalize_name, each.extras))):
                found.append(Need(project=canonicalize_name(each.name), extra=extra, specifier=each.specifier))
        self.catalogue.look_ahead(need.project for need in found)
        return found

    def identify(self, requirement_or_candidate: Need | Candidate) -> Key:
        return requirement_or_candidate.project, requirement_or_candidate.extra

    def get_preference(
        self,
        identifier: Key,
        resolutions: Mapping[Key, Candidate],
        candidates: Mapping[Key, Iterator[Candidate]],
        information: Mapping[Key, Iterator[_Cause]],
        backtrack_causes: Sequence[_Cause],
    ) -> tuple[bool, bool, bool, Key]:
        """Pins first, then what took part in the last conflict, then what the user named."""
        causes = list(information[identifier])
        pinned = any(each.operator in ("==", "===") for cause in causes for each in cause.requirement.specifier)
        troubled = {each.project for cause in backtrack_causes for each in (cause.requirement, cause.parent) if each}
        return not pinned, identifier[0] not in troubled, all(cause.parent for cause in causes), identifier

    def find_matches(
        self,
        identifier: Key,
        requirements: Mapping[Key, Iterator[Need]],
        incompatibilities: Mapping[Key, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        project, extra = identifier
        needs = [*requirements[identifier], *(requirements.get((project, ""), ()) if extra else ())]
        excluded = set(incompatibilities[identifier])

        def matches() -> Iterator[Candidate]:
            candidates = (Candidate(offer, extra) for offer in self.offers(project, needs))
            return (candidate for candidate in candidates if candidate not in excluded)

        return matches

    def offers(self, project: str, needs: Iterable[Need]) -> Iterator[Offer]:
        distinct = set(needs)
        specifier = self.limited(project, (need.specifier for need in distinct))
        if len(exact := {need.exactly for need in distinct if need.exactly}) < 2:
            yield from self.catalogue.offers(project, specifier, min(exact, default=None))

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        return requirement.is_met_by(candidate.offer)

    def get_dependencies(self, candidate: Candidate) -> list[Need]:
        offer, extra = candidate.offer, candidate.extra
        applies = self.catalogue.applies
        own = [each for each in offer.requires if applies(each, extra) and not (extra and applies(each))]
        if not extra and (locked := self.catalogue.locked.get(offer.project)) and locked.with_dependencies:
            own = []
        parts = offer.release.parts if offer.release else ()
        pinned = [offer.project] if extra else [part.project for part in parts]
        same = SpecifierSet(f"=={offer.version}")
        pins = [Need(project=project, specifier=same, exactly=offer.version) for project in pinned]
        return [*pins, *self.needs(own, candidate)]


class _Reporter(BaseReporter[Need, Candidate, Key]):
    def __init__(self) -> None:
        self.first_parent: dict[str, Candidate | None] = {}
        self.rejections: dict[tuple[str, Version], list[_Cause]] = {}

    def adding_requirement(self, requirement: Need, parent: Candidate | None) -> None:
        self.first_parent.setdefault(requirement.project, parent)

    def rejecting_candidate(self, criterion: Any, candidate: Candidate) -> None:
        self.rejections[candidate.project, candidate.offer.version] = list(criterion.information)

    def describe(self, cause: _Cause) -> str:
        if not cause.parent:
            return f"you asked for {cause.requirement}"
        chain = [cause.parent]
        # Each project's first parent was met before it, so this ends.
        while parent := self.first_parent.get(chain[-1].project):
            chain.append(parent)
        return f"{cause.parent} needs {cause.requirement}" + "".join(f", for {each}" for each in chain[1:])


def _if_not_newest(provider: _Provider, reporter: _Reporter, need: Need, taken: Version) -> list[str]:
    """A missing wheel sends a resolver back, at times by years."""
    catalogue = provider.catalogue
    if need.project in catalogue.locked:
        return []
    newest = max(catalogue.versions(need.project, need.specifier), default=taken)
    if newest <= taken or need.extra:
        return []
    if not (limit := provider.limited(need.project, ())).contains(newest, prereleases=True):
        why = f"your constraints say {need.project}{limit}"
    elif causes := reporter.rejections.get((need.project, newest)):
        why = f"nothing for the machine meets this: {'; '.join(map(reporter.describe, causes))}"
    else:
        why = catalogue.why_not(need.project, newest) or "other requirements rule it out"
    return [f"{need.project} {taken} is taken, not {newest}: {why}."]


def _explain(provider: _Provider, reporter: _Reporter, causes: Sequence[_Cause]) -> NoWheelsError:
    catalogue, lines, mends = provider.catalogue, [], []
    for project in dict.fromkeys(cause.requirement.project for cause in causes):
        own = [cause for cause in causes if cause.requirement.project == project]
        unmet = [cause for cause in own if not any(catalogue.offers(project, cause.requirement.specifier))]
        details = list(dict.fromkeys(map(reporter.describe, unmet or own)))
        if more := len(details[_MOST_NEEDS_SHOWN:]):
            details[_MOST_NEEDS_SHOWN:] = [f"and {more} more"]
        if unmet:
            lines.append(f"No wheel of {project} fits the machine ({catalogue.machine.tags[0]}):")
            details += "\n".join(catalogue.why_none(project, unmet[0].requirement.specifier)).splitlines()
            mends.append(catalogue.mend_for(project, unmet[0].requirement.specifier))
        else:
            lines.append(f"No version of {project} that fits the machine meets all of these:")
            details += [f"your constraints say {project}{limit}"] if (limit := provider.limits.get(project)) else []
            mends.append("Loosen one of the requirements.")
        lines += (f"  {detail}" for detail in details)
    return NoWheelsError("\n".join(lines), " ".join(dict.fromkeys(mends)))
