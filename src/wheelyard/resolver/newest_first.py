"""Resolving in linear time, where no project need step back for the sake of one that it requires.

resolvelib looks at every project in each round, and copies its whole state, so its time and memory are quadratic.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from wheelyard.resolver.catalogue import Offer
from wheelyard.resolver.needs import Candidate, Key, Need

_MOST_PASSES = 10

Offers = Callable[[str, Iterable[Need]], Iterator[Offer]]


def newest_first(
    roots: Sequence[Need], offers: Offers, dependencies: Callable[[Candidate], Sequence[Need]]
) -> dict[Key, Candidate] | None:
    """Each project's best offer that meets all needs of it. None if that takes a search.

    A need that comes after its project was chosen, and is not met, is known from the start of the next pass.
    """
    learnt: dict[str, set[Need]] = defaultdict(set)
    for _ in range(_MOST_PASSES):
        needs: dict[str, set[Need]] = defaultdict(set)
        for need in roots:
            needs[need.project].add(need)
        chosen: dict[Key, Candidate] = {}
        taken: dict[str, Offer | None] = {}
        waiting = deque(roots)
        while waiting:
            need = waiting.popleft()
            if (project := need.project) not in taken:
                taken[project] = next(offers(project, needs[project] | learnt[project]), None)
            if (offer := taken[project]) and (project, need.extra) not in chosen:
                chosen[project, need.extra] = candidate = Candidate(offer, need.extra)
                # An extra's pin of its own project holds by itself here, and must not outlast the pass.
                for other in dependencies(candidate):
                    if not (other.project == project and other.exactly):
                        needs[other.project].add(other)
                        waiting.append(other)
        unmet = [each for name, offer in taken.items() if offer for each in needs[name] if not each.is_met_by(offer)]
        # What a wheel needed that is no longer taken must hold nothing back.
        stale = any(learnt[name] - needs[name] for name in taken)
        if not unmet and not stale:
            return chosen if all(taken.values()) else None
        learnt = defaultdict(set, {name: learnt[name] & needs[name] for name in taken})
        for need in unmet:
            learnt[need.project].add(need)
    return None
