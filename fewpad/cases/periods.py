"""A span of time that a user names, as a condition on cases."""

from datetime import UTC, date, datetime, timedelta

from fewpad.errors import CaseError, shortened

Moment = str | date | datetime | None


def within(since: Moment, until: Moment) -> str:
    """Both ends count. A date stands for its whole day, and a time with no zone is in UTC."""
    conditions = ["TRUE"]
    if since is not None:
        conditions.append(f"time >= {_seconds(since, timedelta()):d}")
    if until is not None:
        conditions.append(f"time <= {_seconds(until, timedelta(days=1, seconds=-1)):d}")
    return " AND ".join(conditions)


def _seconds(moment: Moment, into_day: timedelta) -> int:
    text = str(moment).strip()
    try:
        time = datetime.fromisoformat(text) + (into_day if len(text) <= len("2030-01-31") else timedelta())
    except ValueError:
        raise CaseError(f"{shortened(text)!r} is no date. Write it as 2030-01-31 or 2030-01-31T08:00.") from None
    return int(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
