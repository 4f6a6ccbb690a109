from __future__ import annotations

from typing import TYPE_CHECKING

import wheelyard
from wheelyard.cli import common
from wheelyard.errors import ExitStatus

if TYPE_CHECKING:
    from wheelyard.cli.screen import Screen


@common.command("doctor")
@common.json_option
def command(screen: Screen, *, as_json: bool) -> int:
    """Show what works on this machine, and how to mend what does not."""
    checks = wheelyard.diagnose()
    if as_json:
        common.print_json({"checks": checks})
    else:
        rows = (
            (
                check.subject,
                "ok" if check.works else "MISSING",
                "\n".join(filter(None, (check.detail, check.mend))),
            )
            for check in checks
        )
        screen.table(("check", "state", "detail"), rows)
    blocked = any(check.required and not check.works for check in checks)
    return ExitStatus.MISSING_PREREQUISITE if blocked else ExitStatus.DONE
