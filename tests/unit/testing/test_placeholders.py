import subprocess

import pytest

from wheelyard.testing.standalone.commands import fill_placeholders


@pytest.mark.parametrize("value", ["/a b/é 日本", "/it's", '/"q"', "/$HOME/`id`/*", "/back\\slash", "{wheel}"])
@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("{project}/x", "%s/x"),
        ('"{project}/x"', "%s/x"),
        ("'{project}/x'", "%s/x"),
        ("\"open('{project}')\"", "open('%s')"),
        ("'say \"{project}\"'", 'say "%s"'),
        ("\\'{project}", "'%s"),
        ("'\\'{project}", "\\%s"),
        ("'\\\\'{project}", "\\\\%s"),
        ('"\\"{project}"', '"%s'),
        ("{other}{project}", "{other}%s"),
    ],
)
def test_the_shell_reads_a_value_as_text(word, expected, value):
    command = fill_placeholders(f"printf '<%s>' {word}", {"project": value, "wheel": "other"})
    assert subprocess.check_output(["/bin/sh", "-c", command], text=True) == f"<{expected % value}>"
