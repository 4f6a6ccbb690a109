from wheelyard.builders.cross.excerpt import excerpt

TRACEBACK = """\
Traceback (most recent call last):
  File "/env/site-packages/pyproject_hooks/_in_process.py", line 389, in <module>
    main()
  File "<string>", line 7, in <module>
    own_code()
  File "/env/site-packages/setuptools/dist.py", line 9, in run
    raise error
"""


def test_the_first_error_of_the_failed_step_is_shown_and_a_probes_is_not():
    later = "".join(f"a.c:{line}:1: error: follows from it\n" for line in range(9, 90))
    output = f"probe.c:1:1: error: meant\nbuilding 'a'\na.c:3:1: error: the cause\n{later}{TRACEBACK}CompileError: cc"
    shown = excerpt(output)
    assert "the cause" in shown
    assert shown.endswith("CompileError: cc")
    assert "meant" not in shown
    assert len(shown.splitlines()) < 30


def test_a_scripts_own_failure_keeps_its_line_alone():
    shown = excerpt("copying a file\n" * 50 + f"{TRACEBACK}NameError: name 'a' is not defined").splitlines()
    assert shown[-3:] == [
        '  File "<string>", line 7, in <module>',
        "    own_code()",
        "NameError: name 'a' is not defined",
    ]
    assert len(shown) < 12
