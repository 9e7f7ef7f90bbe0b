from collections import defaultdict

import matplotlib
import pytest

matplotlib.use("agg")

collect_ignore = ["storage/format_1"]  # its script runs against release 0.1.0 only


@pytest.fixture(autouse=True)
def _home_of_its_own(tmp_path_factory, monkeypatch):
    """Keep cached runs out of the developer's home folder."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


def pytest_terminal_summary(terminalreporter):
    """Name each test that was skipped, under its reason, so that a green run does not hide what it left out."""
    by_reason = defaultdict(set)
    for report in terminalreporter.stats.get("skipped", []):
        _, _, reason = report.longrepr
        by_reason[reason.removeprefix("Skipped: ")].add(report.nodeid.partition("[")[0])
    if not by_reason:
        return
    terminalreporter.section("not checked by this run", yellow=True)
    for reason, tests in sorted(by_reason.items()):
        terminalreporter.line(f"Reason: {reason}")
        for test in sorted(tests):
            terminalreporter.line(f"    {test}")
