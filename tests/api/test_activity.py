from datetime import UTC, datetime

from rankwise.store import activity


def counts(service, **query):
    return [tuple(day.values()) for day in service.get("/activity", **query)["days"]]


def test_rows_are_counted_on_their_day_in_utc(service):
    service.upload(
        "user,item,rating,timestamp\na,x,1,2020-02-27T23:59:59Z\na,y,1,2020-02-28T00:00:00Z\n"
        "b,x,1,2020-03-01T00:30:00+01:00\nb,y,1,2020-02-29T12:00:00Z\nc,x,1,2020-03-02T00:00:00Z\nc,y,1,\n"
    )
    service.send(("a", "x", "view", 1, "2020-03-01T23:59:59Z"), ("a", "y", "view"))

    expected = [("2020-02-28", 1, 0), ("2020-02-29", 2, 0), ("2020-03-01", 0, 1)]
    assert counts(service, days=3, last_day="2020-03-01") == expected
    assert counts(service)[29] == (str(datetime.now(UTC).date()), 0, 1)
    assert not service.get("/activity")["estimated"]
    service.get("/activity", last_day="0001-01-01", status=422)


def test_an_estimate_scales_a_sample_and_counts_the_latest_users_once(service, monkeypatch):
    for name, value in {"MAX_EXACT_ROWS": 100, "SAMPLED_ROWS": 25, "LATEST_USERS": 1}.items():
        monkeypatch.setattr(activity, name, value)
    service.send(*((f"u{number}", "x", "view", 1, "2020-01-01T00:00:00Z") for number in range(100)))
    service.send(*(("bot", f"i{number}", "view", 1, "2020-01-02T00:00:00Z") for number in range(30)))

    assert counts(service, days=2, last_day="2020-01-02") == [("2020-01-01", 0, 100), ("2020-01-02", 0, 30)]
    assert service.get("/activity")["estimated"]
