# SPDX-License-Identifier: GPL-2.0
"""Merge the TAP output of many programs, some running at once, into one report."""

import re
import threading

PLAN = re.compile(r"1\.\.(\d+)")
RESULT = re.compile(r"(ok|not ok)\b *\d* *(?:- )?(.*)")
SKIP = re.compile(r"# *skip", re.IGNORECASE)
# What the harness says about every case, and the report says already.
CHATTER = re.compile(r"$|TAP version|# +(RUN|OK|FAIL) |# (Starting \d|Totals:|PASSED:|FAILED:)")


class Report:
    """The numbered cases on standard output."""

    def __init__(self) -> None:
        self.passed = 0
        self.failures: list[str] = []
        self._lock = threading.Lock()

    def comment(self, lines: list[str]) -> None:
        with self._lock:
            for line in lines:
                print(f"# {line}", flush=True)

    def add(self, passed: bool, name: str, comments: list[str]) -> None:
        with self._lock:
            if passed:
                self.passed += 1
            else:
                self.failures.append(name)
            for line in comments:
                print(f"# {line}")
            number = self.passed + len(self.failures)
            print(f"{'ok' if passed else 'not ok'} {number} {name}", flush=True)

    def finish(self) -> None:
        print(f"1..{self.passed + len(self.failures)}")
        self.comment([f"failed: {name}" for name in self.failures])
        print(f"{self.passed} passed, {len(self.failures)} failed")


class Program:
    """The output of one test program, on its way into the report."""

    def __init__(self, report: Report, label: str) -> None:
        self._report = report
        self._label = label
        self._comments: list[str] = []
        self._plan: int | None = None
        self._cases = 0
        self._failed = False

    def read(self, line: str) -> None:
        if plan := PLAN.match(line):
            self._plan = int(plan[1])
        elif result := RESULT.match(line):
            self._cases += 1
            # Without its "#", no reader of the report takes the failure for a skip.
            name, skipped = SKIP.subn("skipped:", result[2])
            self._add(result[1] == "ok" and not skipped, name)
        elif not CHATTER.match(line):
            self._comments.append(line.removeprefix("# "))

    def exited(self, status: int, seconds: float) -> None:
        """Count as a failure whatever the cases themselves do not show."""
        if not self._plan:
            self.fail(f"planned no cases, and exited with status {status}")
        elif self._cases != self._plan:
            self.fail(f"ran {self._cases} of {self._plan} cases, and exited with status {status}")
        elif status and not self._failed:
            self.fail(f"exited with status {status}")
        self._report.comment([*self._comments, f"{self._label} took {seconds:.0f} s"])

    def fail(self, reason: str) -> None:
        self._add(False, reason)

    def _add(self, passed: bool, name: str) -> None:
        self._failed |= not passed
        self._report.add(passed, f"{self._label}: {name}", self._comments)
        self._comments = []
