"""Periods are UTC days, weeks from Monday, or months, each named by its first day."""

from datetime import date, timedelta
from functools import lru_cache

from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown

PERIODS = ("day", "week", "month")
LONGEST_PERIOD_DAYS = 31

_EPOCH = date(1970, 1, 1)
SECONDS_A_DAY = 86_400


def period_start(period: str, day: date) -> date:
    if period == "week":
        return day - timedelta(days=day.weekday())
    return day.replace(day=1) if period == "month" else day


def period_end(period: str, day: date) -> date:
    """The first day after the period that holds this day."""
    start = period_start(period, day)
    if period == "month":
        return (start + timedelta(days=LONGEST_PERIOD_DAYS)).replace(day=1)
    return start + timedelta(days=7 if period == "week" else 1)


def periods_between(period: str, first: date, last: date) -> int:
    """How many periods after that of `first` the period of `last` comes."""
    if period == "month":
        return 12 * (last.year - first.year) + last.month - first.month
    days = (period_start(period, last) - period_start(period, first)).days
    return days // 7 if period == "week" else days


def period_at(period: str, timestamp: float) -> str:
    """The name of the period that holds a Unix time."""
    return _period_of_day(period, timestamp // SECONDS_A_DAY)


@lru_cache(maxsize=16)
def _period_of_day(period: str, days_since_epoch: float) -> str:
    return period_start(period, _EPOCH + timedelta(days=days_since_epoch)).isoformat()


def parse_day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = None
    # fromisoformat also takes 20260131 and 2026-W05-6, which would give one period many names.
    if day is None or day.isoformat() != text:
        raise InputError(f"{shown(text)} is not a date written as YYYY-MM-DD.")
    return day


def period_holding(period: str, day: date | str) -> str:
    """The name of the period that holds a day."""
    day = parse_day(day) if isinstance(day, str) else date(day.year, day.month, day.day)
    return period_start(period, day).isoformat()
