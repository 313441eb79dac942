"""A set's union across runs."""

import enum
import itertools

import pytest

from hushtally.client.testing import capture
from support.devices import App

ITEMS = [f"canary-{number}" for number in range(9)]


def plugins(more):
    # With permanent noise alone, equal bits mean equal sets.
    return (
        '[metrics.plugins]\nkind = "set"\nepsilon = 0.01\nlifetime_epsilon = 0.01\nmemoize = true\n'
        f"max_items = 3\n{more}\n"
    )


def report_after(app, *runs):
    for records in runs:
        with app.open() as client:
            for value in records:
                client.record("plugins", value)
    app.wait()
    app.run()
    return app.sent()[-1].bits


def app_that_reports_items(tmp_path, more):
    """One device in 32 gives only sizes."""
    for number in range(20):
        app = App(tmp_path / str(number), plugins(more))
        if int.from_bytes(report_after(app, [None])).bit_count() > 1:
            break
    return app


@pytest.mark.parametrize("more", ["", f"values = {ITEMS + [str(n) for n in range(200)]}"])
def test_records_of_all_runs_form_one_set(tmp_path, more):
    app = app_that_reports_items(tmp_path, more)
    a, b, c = ITEMS[:3]
    whole = report_after(app, [[a, b, c]])
    third = enum.Enum("Plugin", {"third": c}).third
    assert report_after(app, [a, None], [], [{b: 1}, iter([a, third]), [None]]) == whole
    assert report_after(app, ITEMS[::-2], [ITEMS[1::2]]) == report_after(app, [ITEMS])
    others = [report_after(app, records) for records in ([a, b], [[]], [], [ITEMS])]
    assert len({whole, *others}) == 5


def test_the_state_holds_a_few_keyed_hashes_until_the_period_closes(tmp_path):
    totals = []
    for device in "ab":
        app = App(tmp_path / device, plugins(""))
        app.run(plugins=ITEMS)
        ((total,),) = app.query("SELECT total FROM running")
        assert len(total) == 7 * 32
        assert b"canary" not in (app.state_dir / "state.sqlite3").read_bytes()
        app.wait()
        app.run()
        assert total[:16] not in (app.state_dir / "state.sqlite3").read_bytes()
        totals.append({total[start : start + 16] for start in range(0, len(total), 16)})
    assert not totals[0] & totals[1]


def test_a_set_is_described_and_captured(tmp_path):
    app = App(tmp_path, plugins(f"values = {ITEMS}"))
    client = app.open()
    client.record("plugins", itertools.repeat(ITEMS[0]))
    assert "plugins, 2030-01-07: " in client.describe()
    with capture() as recorded:
        client.record("plugins", ITEMS[1])
        client.record("plugins", ["new", ITEMS[0]])
    assert recorded.reported("plugins") == ("(other)", *ITEMS[:2])
