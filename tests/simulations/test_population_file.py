import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.shared.domain import NONE
from hushtally.shared.errors import InputError
from hushtally.simulations import population_file
from hushtally.simulations.population_file import read_population
from support.metrics import define_metric

NUMBERS = define_metric("m", kind="number", low=0, high=1e4, epsilon=1).mechanism.domain
COUNTS = {"Pixel 8": 1_200_000, "Galaxy, A5": 45_000, "Ёлка": 5000}


def read(folder, data, *columns, cells=1):
    path = folder / "population.csv"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_population(path, columns, cells)


def shares_of(population):
    return {cells[0]: s for cells, s in zip(population.cells, population.shares, strict=True)}


CLEAN = 'value,count\nPixel 8,1200000\n"Galaxy, A5",45000\nЁлка,5000\n'


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        "Devices in March,\n\n" + CLEAN,
        CLEAN + "Total,1250000\n",
        CLEAN + ",1250000\n",
        "Model;Devices\nPixel 8;1.200.000\nGalaxy, A5;45.000\nЁлка;5.000\n",
        "count\tvalue\tnote\n1 200 000\tPixel 8\n45 000\tGalaxy, A5\tx\n5 000\tЁлка\n",
        'value,count\nPixel 8,"1,000,000"\n"Galaxy, A5","45,000"\nЁлка,5e3\nPixel 8,200000.0\n',
    ],
)
def test_counts_as_people_save_them(tmp_path, data):
    population = read(tmp_path, data)
    assert dict(zip(shares_of(population), population.weights, strict=True)) == COUNTS
    assert population.devices == 1_250_000


@pytest.mark.parametrize(
    "text",
    [
        "value,share\na,0.75\nb,0.25",
        "value,count\na,0.75\nb,0.25",
        "value,share\na,75\nb,25",
        "value;Percent\na;75,0 %\nb;25,0 %\nTotal;100 %",
    ],
)
def test_shares_are_never_taken_for_a_number_of_devices(tmp_path, text):
    population = read(tmp_path, text)
    assert shares_of(population) == {"a": 0.75, "b": 0.25}
    assert population.devices is None


def test_only_a_true_total_is_left_out_and_that_is_said(tmp_path, caplog):
    assert read(tmp_path, "value,count\na,1\nb,2\ntotal,4").devices == 7
    assert not caplog.text
    assert read(tmp_path, "value,count\na,1\nb,2\ntotal,3").devices == 3
    assert "line 4" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "id,ms\n1,1234.5\n2,7.125\n3,NA\nTotal,1241.625",
        'id,ms\n1,"1,234.5"\n2,7.125\n3,',
        "id;ms\n1;1.234,5\n2;7,125\n3;",
    ],
)
def test_values_that_are_numbers(tmp_path, text):
    assert read(tmp_path, text, "ms").values(NUMBERS) == [1234.5, 7.125, NONE]


@pytest.mark.parametrize(
    "text",
    [
        "```csv\nos,ms\nmac,1\nios,\nmac,20\n```\n",
        "os,ms\nmac,1\nios,\nmac,20\n~~~",
        "```\nms\n1\nNA\n20\n```\n\n",
        "| os | ms |\n| :-- | --: |\n| mac | 1 |\n| ios | |\n| mac | 20 |\n",
    ],
)
def test_markdown_is_not_a_device(tmp_path, caplog, text):
    population = read(tmp_path, text, "ms")
    assert (population.values(NUMBERS), population.devices) == ([1, NONE, 20], 3)
    assert not caplog.text


@pytest.mark.parametrize("column", ["os", "ms"])
@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("os,ms\n,ms\nmac,1\nios,2", "line 2: is counted as a device. If it holds units"),
        ("id;os;ms\n-;;m/s2\na;mac;\nb;ios;2,5", "line 2: is counted as a device"),
        ("```\nos,ms\nmac,1\nios,2\n```\nThat is all.", "line 5: is left out as a Markdown fence"),
    ],
)
def test_a_row_that_may_not_be_a_device_is_named(tmp_path, caplog, column, text, warning):
    assert read(tmp_path, text, column).devices == 3
    assert warning in caplog.text


def test_a_value_that_could_be_two_numbers_is_refused(tmp_path):
    with pytest.raises(InputError, match="1,234"):
        read(tmp_path, "id;ms\n1;1,234\n2;20", "ms").values(NUMBERS)


def test_one_row_a_device_and_values_of_two_parts(tmp_path):
    rows = read(tmp_path, "id,os,app\n1,mac,x\n2,mac,x\n3,,y\n", "app", "os", cells=2)
    counted = read(tmp_path, "app,os,count\nx,mac,2\ny,,1\n", cells=2)
    for population in (rows, counted):
        assert population.cells == [("x", "mac"), ("y", "")]
        assert population.weights.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("a,1\nb,2", "needs a header"),
        ("value,count\n", "no devices"),
        ("value,count\na,0", "no devices"),
        ("value,count\na,1\nb,-1", "line 3: the count must be"),
        ("value,count\na,1\nb,many", "line 3: .*not a number"),
        ("value,count\na,1\nb,nan", "line 3: .*not a number"),
        ("value,count\na,1\nb", "line 3: has no count"),
        ("value,count\na,1,000", "line 2: has 3 cells"),
        ("value,count\na,1e15\nb,1e15", "more than"),
        ("value;share\na;1,250\nb;2,500", "line 2: .*could be"),
    ],
)
def test_faults_and_ambiguities_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("limit", ["MAX_VALUES", "MAX_CHARACTERS"])
@pytest.mark.parametrize("columns", [(), ("value",)])
def test_what_is_kept_in_memory_is_limited(tmp_path, monkeypatch, limit, columns):
    monkeypatch.setattr(population_file, limit, 50)
    text = "value,count\n" + "".join(f"v{number},1\n" for number in range(60))
    with pytest.raises(InputError, match="past the limit"):
        read(tmp_path, text, *columns)


PIECES = ["value", "count", "share", "Total", *',;\t"\n\r%.-e ', "1", "000", "1e308", "é", "\0"]


@given(st.sampled_from(["", "value,count\n", "a;share\n"]), st.lists(st.sampled_from(PIECES)))
def test_any_text_is_read_or_refused(tmp_path, header, pieces):
    try:
        population = read(tmp_path, header + "".join(pieces))
    except InputError:
        return
    assert population.shares.sum() == pytest.approx(1)
    assert population.shares.min() >= 0


def test_cells_of_numbers_are_clamped_missing_or_refused(tmp_path):
    domain = define_metric("m", kind="number", low=0, high=100, epsilon=1).mechanism.domain
    (tmp_path / "p.csv").write_text("x\n12.5 \n1e9\nNA\nnan")
    assert read_population(tmp_path / "p.csv", ["x"]).values(domain) == [12.5, 100, NONE, NONE]
    (tmp_path / "p.csv").write_text('x\n"1,234"')
    with pytest.raises(InputError, match="no thousands separator"):
        read_population(tmp_path / "p.csv", ["x"]).values(domain)
