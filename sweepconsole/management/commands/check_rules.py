from typing import Any

from django.utils import timezone

from sweepconsole.sources import checking
from sweepconsole.sources.rules import loading
from sweeps.engine import preflight
from sweeps.management import base
from sweeps.problems import Problem
from sweeps.text.escaping import one_line
from sweeps.text.wording import counted


class Command(base.Command):
    help = (
        "Try every connection and rule of the rules file, and change nothing. Exits 1 on a fault."
    )
    requires_system_checks = []  # They would repeat the file's faults.

    def handle(self, **options: Any) -> None:
        file = loading.current()
        if (path := file.path) is None:
            raise Problem("Set SWEEPCONSOLE_RULES to the path of a rules file.")
        preflight.require_migrated()
        faults = file.all_faults
        if not (faults or file.rules):
            faults.append(loading.Fault(path, "", "", "It has no rules. Try draft_rule."))
        for name, source in file.sources.items():
            for each in checking.check(source, file.rules_of(name), timezone.now(), thorough=True):
                self._report(name, each)
                faults += [loading.Fault(path, name, each.rule, cause) for cause in each.faults]
        if faults:
            lines = [f"{counted(len(faults), 'fault')}:", *(one_line(str(each)) for each in faults)]
            raise Problem("\n".join(lines))
        self.say(f"{counted(len(file.rules), 'rule')} checked, with no fault. Nothing was changed.")

    def _report(self, source: str, verdict: checking.Verdict) -> None:
        if (count := verdict.matches) is not None:
            matches = f"{counted(count, 'row')} {'matches' if count == 1 else 'match'}."
            self.say(f"{source}.{verdict.rule}: {matches} {verdict.example}".strip())
        for warning in verdict.warnings:
            self.say(f"{source}.{verdict.rule}: Warning: {one_line(warning)}")
