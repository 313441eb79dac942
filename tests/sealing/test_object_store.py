"""Claims and notes of losses in a store on S3."""

from datetime import date

import numpy as np
import pytest

from hushtally.aggregator.collector.claims import CLAIMS_FOLDER, claim, forget_claims
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.reports.losses import Losses, note_losses, read_losses
from hushtally.aggregator.reports.writing import FileKey
from support.s3 import s3_server

pytestmark = pytest.mark.slow


def test_claims_and_notes_work_in_an_object_store(monkeypatch):
    with s3_server() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        store, key = locate(server.new_folder()), FileKey("m", "ab", "{}", "2030-01-07")

        def kept(collector, *digests):
            return claim(store, key, collector, np.array(digests, np.uint64)).tolist()

        for _ in range(2):  # A drain that is repeated decides the same.
            assert kept("first", 1, 2, 0) == [True, True, True]
            assert kept("second", 0, 2, 3) == [True, False, True]
            note_losses(store, "ab", key.period, "cd", Losses(dropped=4))
        assert kept("first", 3, 4) == [False, True]
        assert read_losses([store]) == {("ab", key.period): Losses(dropped=4)}
        assert not store.files()

        def periods_after_forgetting(day):
            forget_claims(store, day)
            return [i for i in (store / CLAIMS_FOLDER).children() if i.base_name.startswith("20")]

        assert periods_after_forgetting(date(2030, 1, 7))
        assert not periods_after_forgetting(date(2030, 1, 8))
