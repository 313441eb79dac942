import pytest

from hushtally.aggregator.io.output import write_text
from hushtally.aggregator.output.dashboard import page
from support.job import Job


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def plain_page(monkeypatch):
    """For tests of counting, which run the job too often to draw megabytes of dashboard."""
    monkeypatch.setattr(page, "write_dashboard", lambda _, target, *__: write_text("", target))
