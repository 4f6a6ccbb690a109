"""The order of jobs, with stand-ins that build nothing and only name their wheels."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from wheelyard.pipeline.schedule import run_in_turn
from wheelyard.platforms.interpreter import PYTHONS, find_pythons
from wheelyard.platforms.targets import BUILD_MACHINE, TARGETS
from wheelyard.project.cibw.identifiers import OtherPython
from wheelyard.project.job import Job, JobConfig

# Only a test that fails waits so long.
PATIENCE = 20


def jobs_of(pythons, targets=(BUILD_MACHINE,)):
    common = {"builder": "cross", "config": JobConfig(), "file_name": ""}
    return [
        Job(label=f"{target.name} {python}", target=target, python=python, test_pythons=(python,), **common)
        for target in targets
        for python in find_pythons([pythons])
    ]


def own_abi(python):
    return f"{python.tag}-{python.abi}"


def stable_from_312(python):
    return own_abi(python) if python.free_threaded or python.minor < 12 else "cp312-abi3"


def run(jobs, tag_of, at_once=8, building=lambda job: None, testing=lambda job: True):
    """Each wheel's builders, and its last report, which here lists the Pythons that it was tested on."""
    builders, reports = {}, {}

    def one(job, turn):
        if turn.shared:
            ((wheel, report),) = turn.shared
        else:
            building(job)
            wheel, report = Path(f"demo-1-{tag_of(job.python)}-{job.target.platform_tag}.whl"), []
            builders.setdefault(wheel, []).append(str(job.python))
            turn.announce(wheel)
        if not testing(job):
            return []
        reports[wheel] = [*report, str(job.python)]
        return [(wheel, reports[wheel])]

    with ThreadPoolExecutor(at_once) as pool:
        run_in_turn(jobs, one, pool, at_once)
    return sorted(builders.values()), sorted(reports.values())


def meeting(*pythons):
    """Passes only if these jobs are at this point at the same time."""
    barrier = threading.Barrier(len(pythons), timeout=PATIENCE)
    return lambda job: str(job.python) not in pythons or barrier.wait() >= 0


@pytest.mark.parametrize("at_once", [1, 8])
def test_a_stable_abi_serves_later_pythons_but_no_free_threaded_one(at_once):
    builders, reports = run(jobs_of("all")[::-1], stable_from_312, at_once)
    assert builders == [["3.10"], ["3.11"], ["3.12"], ["3.13t"], ["3.14t"], ["3.15t"]]
    assert reports == [["3.10"], ["3.11"], ["3.12", "3.13", "3.14", "3.15"], ["3.13t"], ["3.14t"], ["3.15t"]]


def test_a_wheel_with_no_abi_is_built_once_for_each_target_and_loses_no_trial():
    builders, reports = run(jobs_of("all", TARGETS), lambda python: "py3-none")
    assert builders == [["3.10"]] * len(TARGETS)
    assert reports == [[*map(str, PYTHONS)]] * len(TARGETS)


def test_a_failed_trial_does_not_make_the_next_python_build_the_wheel_again():
    builders, reports = run(jobs_of("3.12 3.13 3.14"), stable_from_312, testing=lambda job: job.python.minor != 13)
    assert (builders, reports) == ([["3.12"]], [["3.12", "3.14"]])


def test_after_a_failed_build_only_one_job_takes_it_over():
    jobs = jobs_of("3.12 3.13 3.13t")
    builders, reports = run(jobs, lambda python: "py3-none", testing=lambda job: job.python.minor != 12)
    assert (builders, reports) == ([["3.12", "3.13"]], [["3.13", "3.13t"]])


def test_a_pypy_has_its_turn_among_the_cpythons():
    (job,) = jobs_of("3.11")
    pypy = replace(job, label="pypy", builder="cibuildwheel", python=OtherPython(11, word="pp311"))
    assert run([pypy, job], own_abi)[0] == [["3.11"], ["pypy3.11"]]


def test_the_tests_of_one_target_run_at_once():
    run(jobs_of("3.10 3.11 3.12"), own_abi, testing=meeting("3.10", "3.11", "3.12"))


def test_a_job_that_waits_holds_no_thread():
    # 3.12 waits for the wheel of 3.11, and 3.14t must get the second thread meanwhile.
    run(jobs_of("3.10 3.11 3.12 3.14t"), own_abi, at_once=2, building=meeting("3.11", "3.14t"))
