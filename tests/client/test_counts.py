"""keep = "sum", "max" and "min"."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushtally.client import MetricsError
from support.devices import App
from support.metrics import define_metric

# One bucket for each whole number from -10 to 10.
COUNT = '[metrics.n]\nkind = "histogram"\nlow = -10\nhigh = 11\nbuckets = 21\nepsilon = 20\n'
RECORDS = st.integers(-30, 30) | st.sampled_from([None, "3", float("nan")])


@settings(max_examples=15, derandomize=True)
@given(st.sampled_from([sum, max, min]), st.lists(st.lists(RECORDS, max_size=4), max_size=3))
def test_runs_combine_as_one_and_only_the_result_is_clamped(keep, runs):
    with tempfile.TemporaryDirectory() as folder:
        app = App(Path(folder), f'{COUNT}keep = "{keep.__name__}"')
        app.run()
        for records in runs:
            with app.open() as client:
                for value in records:
                    client.record("n", value)
        app.wait()
        app.run()
    numbers = [value for records in runs for value in records if isinstance(value, int)]
    expected = app.metrics["n"].mechanism.domain.normalize(keep(numbers) if numbers else None)
    assert app.sent_values("n") == [expected]


def test_processes_that_never_close_add_up(tmp_path):
    app = App(tmp_path, f'{COUNT}keep = "sum"')
    app.run()
    script = f"""
import sys
from hushtally.client import Client, load_metrics
client = Client(load_metrics(sys.argv[1]), state_dir=sys.argv[2], consent=True, transport=print,
                clock=lambda: {app.now})
for _ in range(8):
    client.record("n", 0.25)
"""
    command = [sys.executable, "-c", script, app.metrics_file, app.state_dir]
    assert [each.wait() for each in [subprocess.Popen(command) for _ in range(3)]] == [0] * 3
    app.wait()
    app.run()
    assert app.sent_values("n") == ["[6, 7)"]


@pytest.mark.parametrize("end", ["period", "update", "opt-out", "opt-out in the first release"])
def test_the_running_number_is_erased(tmp_path, end):
    app = App(tmp_path, f'{COUNT}keep = "sum"')
    app.run(n=1234.5678)
    ((total,),) = app.query("SELECT total FROM running")
    if end == "opt-out":
        app.open().opt_out()
    elif end.startswith("opt-out"):
        app.query("DELETE FROM kept WHERE true")
        assert app.query("SELECT * FROM running") == []
        return
    else:
        if end == "update":
            app.declare(COUNT.replace(".n]", ".other]"))
        app.wait()
        app.run()
    assert not any(total in file.read_bytes() for file in app.state_dir.iterdir())


def test_keep_and_unit_are_checked_and_leave_the_fingerprint_alone():
    number = {"kind": "number", "low": 0, "high": 9, "epsilon": 1}
    counted = define_metric("n", keep="sum", unit="runs", **number)
    assert (counted.unit, counted.fingerprint) == ("runs", define_metric("n", **number).fingerprint)
    with pytest.raises(MetricsError, match="only for a number"):
        define_metric("n", kind="boolean", epsilon=1, keep="max")
    with pytest.raises(MetricsError, match="one line"):
        define_metric("n", unit="a\nb", **number)


WORKERS = """
import multiprocessing, sys
from hushtally.client import Client, load_metrics

def work():
    for _ in range(3):
        client.record("n", 1)

with Client(load_metrics(sys.argv[1]), state_dir=sys.argv[2], consent=True, transport=print,
            clock=lambda: float(sys.argv[3])) as client:
    for _ in range(2):
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
"""


def test_workers_of_multiprocessing_count_without_closing(tmp_path):
    app = App(tmp_path, f'{COUNT}keep = "sum"')
    arguments = (app.metrics_file, app.state_dir, str(app.now))
    subprocess.run([sys.executable, "-c", WORKERS, *arguments], check=True, timeout=60)
    app.wait()
    app.run()
    assert app.sent_values("n") == ["[6, 7)"]


def test_no_byte_of_a_closed_period_s_totals_stays_in_the_state_folder(tmp_path):
    """With enough totals that SQLite moves them between pages."""
    keys = 'kind = "number", low = 0, high = 1, epsilon = 1, keep = "sum"'
    lengths = {f"m{number}": "week" if number % 3 == 0 else "day" for number in range(90)}
    lines = (f'{name} = {{ {keys}, period = "{length}" }}' for name, length in lengths.items())
    app = App(tmp_path, "\n".join(["[metrics]", *lines]))
    totals = set()
    for run in range(2):
        app.run(**{name: (run + number + 1) ** 0.37 for number, name in enumerate(lengths)})
        totals |= {
            row[0] for row in app.query("SELECT total FROM running WHERE ends < '2030-01-09'")
        }
    app.wait()
    app.run()
    stored = b"".join(path.read_bytes() for path in app.state_dir.iterdir())
    assert len(totals) == 120
    assert not [total for total in totals if total in stored]
