"""`python -m differential TOPIC.QUESTION...` prints the answers as JSON.

A child process answers one question after another. When one ends it, that is the answer, and a new child goes on.
"""

import ctypes
import faulthandler
import json
import subprocess
import sys

from differential import in_python, library

SECONDS_FOR_A_QUESTION = 120


def answer(question):
    topic, name = question.split(".")
    if in_python_too := getattr(in_python, f"{topic}_{name}", None):
        return in_python_too()
    function = getattr(library(topic), f"ask_{name}")
    function.restype = ctypes.c_char_p
    return function().decode(errors="replace")


def answer_each(questions):
    for question in questions:
        faulthandler.dump_traceback_later(SECONDS_FOR_A_QUESTION, exit=True)
        try:
            text = answer(question)
        except Exception as error:
            text = f"failed: {error}"
        print(json.dumps(text), flush=True)


def ask(questions):
    answers = []
    while rest := questions[len(answers) :]:
        command = [sys.executable, "-m", "differential", "--child", *rest]
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        given = [json.loads(line) for line in child.stdout.splitlines()]
        ending = f"crashed with status {child.returncode}: {child.stderr[-300:]}"
        if len(given) < len(rest):
            given.append(ending)
        elif child.returncode:
            given[-1] += f", and then the process {ending}"
        answers += given
    return dict(zip(questions, answers, strict=True))


if sys.argv[1:2] == ["--child"]:
    answer_each(sys.argv[2:])
else:
    print(json.dumps(ask(sys.argv[1:]), indent=1))
