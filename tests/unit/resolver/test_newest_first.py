"""The linear pass, held to the rules of a resolution."""

import random
from types import SimpleNamespace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelyard.resolver.needs import Need
from wheelyard.resolver.newest_first import newest_first


def solve(graph, *roots):
    """`graph` has each project's versions, newest first, and their needs."""
    asked = []

    def offers(project, needs):
        asked.append(project)
        every = (SimpleNamespace(project=project, version=Version(version)) for version in graph[project])
        return (offer for offer in every if all(need.is_met_by(offer) for need in needs))

    def needs_of(pairs):
        return [Need(project=name, specifier=SpecifierSet(limit)) for name, limit in pairs]

    found = newest_first(
        needs_of((root, "") for root in roots),
        offers,
        lambda each: needs_of(graph[each.project][str(each.offer.version)]),
    )
    return found and {project: str(each.offer.version) for (project, _), each in found.items()}, len(asked)


def test_a_late_limit_costs_one_more_pass_over_a_long_chain():
    graph = {f"p{n}": {"2": [(f"p{n + 1}", "")], "1": [(f"p{n + 1}", "")]} for n in range(2000)}
    found, asked = solve(graph | {"p2000": {"1": [("p1", "<2")]}}, "p0")
    assert (len(found), found["p0"], found["p1"], asked) == (2001, "2", "1", 2 * 2001)


def test_every_answer_is_whole_and_holds_nothing_back_without_a_need():
    dice, answered = random.Random(0), 0
    for _ in range(400):
        graph = {
            name: {
                version: [
                    (other, dice.choice(["", "", "<3", "<2", ">1"]))
                    for other in dice.sample("abcdef", 2)
                    if other != name
                ]
                for version in "321"
            }
            for name in "abcdef"
        }
        if found := solve(graph, "a", "b")[0]:
            answered += 1
            needs = [("a", ""), ("b", ""), *(need for name in found for need in graph[name][found[name]])]
            allowed = {
                name: SpecifierSet(",".join(limit for each, limit in needs if each == name)) for name, _ in needs
            }
            assert found == {name: max(limit.filter("321")) for name, limit in allowed.items()}
    assert answered > 100
