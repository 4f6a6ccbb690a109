"""What the screen shows of many jobs. Their results are made up."""

from pathlib import Path

from wheelyard import BuildResult, CheckFailedError, Report
from wheelyard.cli.build_results import show_failures, show_results
from wheelyard.cli.screen import Screen
from wheelyard.platforms.interpreter import PYTHONS
from wheelyard.platforms.targets import TARGETS
from wheelyard.report import Inputs

PLACES = [(target.name, str(python)) for target in TARGETS for python in PYTHONS]


def passed(target, python, built_for=None):
    blank = {"source": "", "source_sha256": "", "source_date_epoch": 0, "config_settings": {}, "environment": ()}
    inputs = Inputs(python=built_for or python, conan_packages=(), **blank)
    report = Report(wheel="", sha256="", size=1000, target=target, evidence="emulated", inputs=inputs)
    wheel = Path(f"wheels/{target}-{inputs.python}.whl").resolve()
    return BuildResult(target=target, python=python, seconds=1, wheel=wheel, report=report)


def failed(target, python, why):
    error = CheckFailedError(f"The backend failed.\n  /src/{target}-{python}/a.c:3: error: {why}\n  exit 1")
    return BuildResult(target=target, python=python, seconds=1, error=error, failed_step="build", log=Path("a/log"))


def test_each_job_has_one_line_and_a_message_is_shown_once(capsys):
    screen, labels = Screen(verbose=False), [" ".join(place) for place in PLACES]
    screen.jobs_planned(labels)
    for label in labels:
        screen.step_finished(label, "build", 1, passed=label != labels[7])
        screen.message(label, f"no Python {label.split()[1]} for {label.split()[0]}")
        screen.message(label, f"it lacks lib{'ab'[label == labels[7]]}.so.1")
        screen.job_finished(label, 1, passed=label != labels[7])
    _, *lines = capsys.readouterr().err.splitlines()
    assert len(lines) == len(labels) + 3
    assert "180 of 180" in lines[-1]
    assert len({line.index(" ok ") for line in lines if " ok " in line}) == 1


def test_results_make_a_grid_and_like_failures_are_shown_once(capsys):
    results = [failed(*place, "no Py_OLD") if place[1] == "3.15" else passed(*place) for place in PLACES]
    results[:3] = [passed(*PLACES[0]), passed(*PLACES[1], built_for="3.10"), failed(*PLACES[2], "something else")]
    show_failures(Screen(verbose=False), results)
    show_results(Screen(verbose=False), results, Path("wheels"))
    out, err = capsys.readouterr()
    assert [err.count(text) for text in ("no Py_OLD", "something else", "19 more failed")] == [1, 1, 1]
    heading, first, *_, total = lines = out.splitlines()
    assert len(lines) == len(TARGETS) + 3
    assert max(map(len, lines)) <= 110
    assert " ".join(heading.split()) == "target 3.10 3.11 3.12 3.13 3.14 3.15 3.13t 3.14t 3.15t"
    assert " ".join(first.split()).startswith("linux-x86_64 emulated as 3.10 FAILED emulated emulated FAILED")
    assert total.startswith("158 wheels in wheels")
    show_results(Screen(verbose=True), results, Path("wheels"))
    assert len(capsys.readouterr().out.splitlines()) == len(PLACES) + 1
