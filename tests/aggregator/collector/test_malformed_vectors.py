"""Reports that every collector must refuse, each beside the sound one that it was made from."""

import json
from datetime import date

import pytest
import tomlkit

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.service.refusal import RefusalError
from support.collector import check_upload
from support.reference import ROOT

CASES = json.loads((ROOT / "tests/golden/vectors/malformed/reports-1.json").read_bytes())
DAY = date(2030, 1, 7)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["mechanism"])
def test_malformed_reports_are_refused_for_the_stated_reason(tmp_path, case):
    document = tomlkit.dumps({"metrics": {case["name"]: case["keys"]}})
    (tmp_path / "metrics.toml").write_text(document, encoding="utf-8")
    catalog = Catalog([tmp_path / "metrics.toml"])
    labels = {"format": 1, "id": "0" * 32, "metric": case["name"]}

    def check(changes):
        report = {"period": str(DAY), **case["sound"], **changes}
        upload = {**labels, "fingerprint": case["fingerprint"], "reports": [report]}
        return check_upload(json.dumps(upload).encode(), catalog, DAY)

    assert len(check({}).records) == 1
    for malformed in case["malformed"]:
        with pytest.raises(RefusalError) as refusal:
            check(malformed["changes"])
        assert refusal.value.reason.value == malformed["reason"], malformed["fault"]
