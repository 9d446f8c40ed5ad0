import pytest

from kernelindex.bench import measuring
from tests.bench import steady_clock


@pytest.fixture(autouse=True)
def _independent_of_load(monkeypatch):
    """With real times, a busy machine causes warnings such as `faster-on-repeats` and `suspicious-lead`."""
    steady_clock.install(monkeypatch.setattr)
    # A kernel that outlasts this wait is tried in the tests' own process, which a crash would end.
    monkeypatch.setattr(measuring, "_SECONDS_TO_WAIT", 300)
