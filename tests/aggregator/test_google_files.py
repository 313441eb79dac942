import csv
import json
import random
from hashlib import md5

import numpy as np
import pytest

from support.commands import hushtally
from support.reference import reference

BITS, HASHES, COHORTS = 12, 2, 4
TRUTH = {"a": 0.6, "e\u0301 ": 0.4, "absent": 0}


def positions(value, cohort):
    return {byte % BITS for byte in md5(cohort.to_bytes(4, "big") + value.encode()).digest()[:2]}


@pytest.fixture
def files(tmp_path):
    rng = random.Random(0)
    counts = [[0] * (BITS + 1) for _ in range(COHORTS)]
    reports = ["client,cohort,bloom,prr,irr"]
    for client, value in enumerate(["a"] * 3000 + ["e\u0301 "] * 2000):
        cohort = rng.randrange(COHORTS)
        bloom = positions(value, cohort)
        sent = [int(rng.random() < (0.75 if bit in bloom else 0.25)) for bit in range(BITS)]
        counts[cohort] = [a + b for a, b in zip(counts[cohort], [1, *sent], strict=True)]
        reports.append(f"c{client},{cohort},secret,secret,{''.join(map(str, reversed(sent)))}")
    mapped = {
        value: [c * BITS + bit + 1 for c in range(COHORTS) for bit in positions(value, c)]
        for value in TRUTH
    }
    assert any(len(row) < HASHES * COHORTS for row in mapped.values()), "no two hashes met"
    contents = {
        "params": ['"k","h","m","p","q","f"', f"{BITS},{HASHES},{COHORTS},0.25,0.75,0"],
        "counts": [",".join(map(str, row)) for row in counts],
        "reports": reports,
        "map": [f'"{value}",{",".join(map(str, row))},,' for value, row in mapped.items()],
        "candidates": ["value", *TRUTH],
    }
    for name, lines in contents.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return tmp_path


def decode(folder, *names, out=None, status=0):
    flags = [f"--rappor-{name}".replace("rappor-cand", "cand") for name in ("params", *names)]
    paths = [folder / f"{name}.csv" for name in ("params", *names)]
    out = (out or folder) / "out.json"
    arguments = [item for pair in zip(flags, paths, strict=True) for item in pair]
    result = hushtally("decode", *arguments, "--out", out, status=status)
    if status:
        return result.stderr
    return {row["value"]: row for row in json.loads(out.read_text(encoding="utf-8"))["rows"]}


def test_counts_reports_candidates_and_maps_agree(files):
    rows = decode(files, "counts", "candidates")
    assert {value: row["share"] for value, row in rows.items()} == pytest.approx(TRUTH, abs=0.04)
    assert decode(files, "reports", "candidates") == rows
    for value, row in decode(files, "counts", "map").items():
        assert row == pytest.approx(rows[value], abs=1e-6)


def test_one_bit_is_a_boolean(tmp_path):
    (tmp_path / "params.csv").write_text("k,h,m,p,q,f\n1,1,1,0.25,0.75,0\n")
    (tmp_path / "counts.csv").write_text("10000,3500\n")
    rows = decode(tmp_path, "counts")
    assert rows["TRUE"]["unbiased_share"] == pytest.approx(0.2)
    assert rows["TRUE"]["low"] < 0.2 < rows["TRUE"]["high"] < rows["FALSE"]["low"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("params", "k,h,m,p,q\n1,1,1,0.25,0.75", "needs a header with k, h, m, p, q, f"),
        ("params", "k,h,m,p,q,f\n16,2,4,0.25,0.75,0", "has 12 bit counts"),
        ("params", "k,h,m,p,q,f\n12,2,5,0.25,0.75,0", "has 4 rows, and m is 5"),
        ("params", "k,h,m,p,q,f\n12,2,4,0.5,0.5,0", "p < q"),
        ("params", "k,h,m,p,q,f\n1e9,2,4,0.25,0.5,0", "k must be"),
        ("counts", ("1" + ",2" * BITS + "\n") * COHORTS, "above its report count"),
        ("counts", ("9" + ",-2" * BITS + "\n") * COHORTS, "'-2' is not a count"),
        ("counts", ("0" + ",0" * BITS + "\n") * COHORTS, "no reports"),
        ("map", '"a",1,2', "each of 4 cohorts"),
        ("reports", "cohort,irr\n4,000000000000", "line 2: the cohort '4'"),
        ("reports", "cohort,irr\n0,101", "line 2: irr must be k = 12"),
    ],
)
def test_a_wrong_file_gets_one_message(files, name, text, words):
    (files / f"{name}.csv").write_text(text)
    counts = "reports" if name == "reports" else "counts"
    assert words in decode(files, counts, "map" if name == "map" else "candidates", status=1)
    assert not (files / "out.json").exists()


def test_googles_sample_agrees_with_googles_decoder(tmp_path):
    sample = reference("data/rappor_sample")
    with (sample / "google.csv").open() as file:
        google = {row["string"]: row for row in csv.DictReader(file)}
    for value, ours in list(decode(sample, "counts", "map", out=tmp_path).items())[:20]:
        error = (ours["std_error"] ** 2 + float(google[value]["prop_std_error"]) ** 2) ** 0.5
        assert abs(ours["share"] - float(google[value]["proportion"])) < 3 * error < 0.005


def write_wide_counts(folder, bits, hashes, width, truth, listed):
    """Counts from clients that take `width` little-endian digest bytes for each hash."""
    rng, rows = np.random.default_rng(0), []
    for cohort in range(8):
        set_rates = np.zeros(bits)
        for value, share in truth.items():
            digest = md5(cohort.to_bytes(4, "big") + value.encode()).digest()
            words = [digest[i * width : (i + 1) * width] for i in range(hashes)]
            set_rates[list({int.from_bytes(word, "little") % bits for word in words})] += share
        rows.append([10_000, *rng.binomial(10_000, 0.25 + 0.5 * set_rates)])
    np.savetxt(folder / "counts.csv", rows, "%d", ",")
    (folder / "params.csv").write_text(f"k,h,m,p,q,f\n{bits},{hashes},8,0.25,0.75,0\n")
    (folder / "candidates.csv").write_text("\n".join(listed))


def warnings_in(folder):
    return " ".join(json.loads((folder / "out.json").read_text())["warnings"])


@pytest.mark.parametrize(
    ("bits", "hashes", "width"),
    [(256, 2, 1), (264, 2, 2), (512, 1, 1), (512, 1, 2), (512, 2, 2), (512, 9, 1), (4096, 2, 1)],
)
def test_either_clients_hashing_gives_the_right_shares(tmp_path, bits, hashes, width):
    truth = {"a": 0.6, "b": 0.3, "c": 0.1}
    write_wide_counts(tmp_path, bits, hashes, width, truth, [*truth, *map(str, range(200))])
    rows = decode(tmp_path, "counts", "candidates")
    assert {value: rows[value]["share"] for value in truth} == pytest.approx(truth, abs=0.02)
    assert not warnings_in(tmp_path)


def test_counts_that_no_hashing_fits_are_said_to(tmp_path):
    write_wide_counts(tmp_path, 512, 2, 3, {"a": 1}, ["x", "y"])
    decode(tmp_path, "counts", "candidates")
    assert "explain almost nothing" in warnings_in(tmp_path)


def test_a_map_made_for_the_other_client_is_noticed(tmp_path):
    write_wide_counts(tmp_path, 512, 1, 2, {"a": 1}, [])
    first_bytes = [md5(cohort.to_bytes(4, "big") + b"a").digest()[0] for cohort in range(8)]
    cells = [str(cohort * 512 + byte + 1) for cohort, byte in enumerate(first_bytes)]
    (tmp_path / "map.csv").write_text(",".join(["a", *cells]))
    decode(tmp_path, "counts", "map")
    assert "only the first 256 bits" in warnings_in(tmp_path)
