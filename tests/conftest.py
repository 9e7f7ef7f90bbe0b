import matplotlib
import pytest

matplotlib.use("agg")

collect_ignore = ["storage/format_1"]  # its script runs against release 0.1.0 only


@pytest.fixture(autouse=True)
def _home_of_its_own(tmp_path_factory, monkeypatch):
    """Keep cached runs out of the developer's home folder."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
