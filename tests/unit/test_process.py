import os
import sys
from pathlib import Path

import pytest

from wheelyard.errors import MissingPrerequisiteError
from wheelyard.process import CommandFailedError, Commands


@pytest.fixture
def commands(tmp_path):
    return Commands(tmp_path / "log")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_output_is_this_commands_alone(commands):
    commands.run(["echo", "earlier"])
    lines = []
    assert commands.run(["sh", "-c", r"echo a; printf '\377\n' >&2"], on_line=lines.append) == "a\n\ufffd\n"
    assert lines == ["a", "\ufffd"]


def test_failure_shows_command_and_tail_and_logs_all(commands):
    with pytest.raises(CommandFailedError) as caught:
        commands.run(["sh", "-c", "seq 100; exit 7"])
    lines = str(caught.value).splitlines()
    assert lines[:2] == ["This command ended with exit status 7:", "  $ sh -c 'seq 100; exit 7'"]
    assert list(map(int, lines[2:])) == list(range(71, 101))
    assert "\n1\n2\n" in commands.log.read_text()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("kill -ILL $$", "needs a newer CPU"),
        ("kill -KILL $$", "lack of memory"),
        ("kill -TERM $$", "was terminated"),
        ("sh -c 'kill -SEGV $$'; exit $?", "segmentation fault"),
    ],
)
def test_signals_in_words(commands, script, words):
    with pytest.raises(CommandFailedError, match=words):
        commands.run(["sh", "-c", f"ulimit -c 0; {script}"])


def test_a_password_reaches_the_caller_and_no_screen_log_or_error(tmp_path):
    shown, requirement = [], "lib @ https://me:hun/ter2@host/lib.whl"
    commands = Commands(tmp_path / "log", shown.append)
    assert commands.run(["echo", "é", requirement]) == f"é {requirement}\n"
    with pytest.raises(CommandFailedError) as caught:
        commands.run(["sh", "-c", 'echo "$0"; echo next; printf "$0"; exit 1', requirement])
    for text in ("\n".join(shown), commands.log.read_text(), str(caught.value)):
        assert "*@host/lib.whl\nnext" in text.replace("  ", "")
        assert not [part for part in ("hun", "ter2") if part in text]


def test_timeout(commands):
    with pytest.raises(CommandFailedError, match=r"was stopped after 0\.1 s"):
        commands.run(["sleep", "600"], timeout=0.1)


def test_a_command_that_ends_takes_its_children_with_it(commands):
    program = "import subprocess; print(subprocess.Popen(['sleep', '600'], process_group=0).pid)"
    assert not is_alive(int(commands.run([sys.executable, "-Wignore", "-c", program])))


def test_missing_program(commands, tmp_path):
    with pytest.raises(MissingPrerequisiteError, match=r"Cannot start .*absent"):
        commands.run([tmp_path / "absent"])


def test_a_program_that_stands_by_gets_its_arguments_later(commands):
    with commands.standing_by([sys.executable, "-c", "import json; print(*json.loads(input()))"], env={}) as run:
        commands.run(["echo", "meanwhile"])
        assert run(["a b", Path("c")]) == "a b c\n"


def test_a_program_that_dies_standing_by_fails_when_it_is_needed(commands):
    dying = commands.standing_by(["/bin/sh", "-c", "exit 3"], env={})
    with dying as run, pytest.raises(CommandFailedError, match="exit status 3"):
        # More than a pipe holds, so the write outlasts the program.
        run(["x" * 100_000])


def test_a_program_that_stands_by_in_vain_is_ended(commands, tmp_path):
    os.mkfifo(pipe := tmp_path / "pid")
    with commands.standing_by(["/bin/sh", "-c", 'echo $$ > "$0"; exec sleep 600', pipe], env={"PATH": os.defpath}):
        assert is_alive(pid := int(pipe.read_text()))
    assert not is_alive(pid)
