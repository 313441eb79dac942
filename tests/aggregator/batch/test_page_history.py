import shutil

from hushtally.aggregator.batch import page_history
from hushtally.aggregator.output.dashboard import history

DAYS = ("2026-01-29", "2026-01-30", "2026-01-31", "2026-02-01", "2026-02-02")


def test_a_page_from_kept_excerpts_equals_one_made_anew(job, monkeypatch):
    for module in (page_history, history):
        monkeypatch.setattr(module, "MOST_PERIODS", 3)
    for day in DAYS[:-1]:
        job.add(day=day)
    job.run("--roll-up", "week")
    job.add(day=DAYS[-1])
    job.run("--roll-up", "week")
    page = job.read("index.html")
    shutil.rmtree(job.out)
    job.run("--roll-up", "week")
    is_same, counts_old_days = page == job.read("index.html"), b'"leftOut": 2' in page
    assert is_same
    assert counts_old_days
