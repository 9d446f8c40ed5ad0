import pytest

from kernelindex.bench import own_case
from tests.bench import steady_clock


@pytest.fixture(autouse=True)
def _independent_of_load(monkeypatch):
    """With real times, a busy machine causes warnings such as `suspicious-lead`."""
    steady_clock.install(monkeypatch.setattr)
    # A kernel that outlasts this wait is tried in the tests' own process, which a crash would end.
    monkeypatch.setattr(own_case, "_SECONDS_TO_WAIT", 300)
