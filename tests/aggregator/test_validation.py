import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from hushtally.aggregator.errors import DamagedFileError
from hushtally.aggregator.reports.validation import ReportFault, checked_columns, fault_of
from support.metrics import define_metric

METRIC = define_metric("m", kind="string", epsilon=2, bits=13, cohorts=4)


@given(st.integers(-2, 5), st.binary(min_size=1, max_size=3))
def test_the_collector_and_the_readers_refuse_the_same_shapes(cohort, bits):
    misshapen = fault_of(METRIC.mechanism, cohort, bits) in (ReportFault.COHORT, ReportFault.SIZE)
    try:
        checked_columns(pa.record_batch({"cohort": [cohort], "bits": [bits]}), METRIC)
    except DamagedFileError:
        assert misshapen
    else:
        assert not misshapen
