"""The steps of docs/troubleshooting.md: a bad import, the alert, the undo, and the lists from before."""

import time
from random import Random

import yaml

from rankwise.store import heartbeat
from tests.api.test_health import findings, send_remedy
from tests.operations.test_alerts import RULES

USERS = 200
TASTES = 20


def orders(count, item_of, last):
    """A file of purchases, ten seconds apart up to the time `last`."""
    random = Random(count)
    users = random.choices(range(USERS), k=count)
    lines = (f"u{user},{item_of(user, random)},{last - 10 * age}\n" for age, user in enumerate(users))
    return "user,item,timestamp\n" + "".join(lines)


def to_their_taste(user, random):
    return f"i{user % TASTES}-{random.randrange(15)}"


def from_a_wrong_join(user, random):
    return to_their_taste(random.randrange(USERS), random)


def lists_of(shop):
    paths = ["/popular", "/trending", "/items/i0-0/related", "/items/i0-0/neighbors"]
    paths += [f"/users/u{user}/recommendations" for user in range(10)]
    answers = map(shop.get, paths)
    return [answer.get("items") or answer["neighbors"] for answer in answers]


def health_of(shop):
    heartbeat.beat(shop.database)  # The test fits in the worker's place.
    return findings(shop)


def check_alerts(shop, promtool, folder, alerts):
    """Give Prometheus' rules ten minutes of what /metrics now says, and expect only these alerts."""
    heartbeat.beat(shop.database)
    lines = [
        line for line in shop.http.get("/metrics").text.splitlines() if line.startswith("rankwise_health")
    ]
    series = [{"series": name, "values": f"{value}x10"} for name, value in map(str.split, lines)]
    firing = {
        "expr": 'count by (alertname, dataset) (ALERTS{alertstate="firing", alertname!="RankwiseDown"})',
        "eval_time": "10m",
        "exp_samples": [{"labels": f'{{alertname="{name}", dataset="shop"}}', "value": 1} for name in alerts],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (folder / "drill.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", folder / "drill.yml")


def test_from_a_bad_import_to_the_lists_that_were_served_before_it(service, promtool, tmp_path):
    now = int(time.time())
    service.configure(feedback="events")
    service.upload(orders(2_000, to_their_taste, last=now - 10_000))
    service.fit()
    before = lists_of(service)
    check_alerts(service, promtool, tmp_path, [])

    bad = service.upload(orders(900, from_a_wrong_join, last=now))
    service.fit()
    assert lists_of(service) != before
    check_alerts(service, promtool, tmp_path, ["RankwiseQualityFell"])

    detail = health_of(service)["quality_fell"]
    assert bad["id"] in detail
    send_remedy(service, detail, "PUT")
    assert service.get()["model_version"] == 1
    send_remedy(service, detail, "DELETE")
    assert lists_of(service) == before

    service.fit()
    service.delete("/models/pin")
    assert service.get()["model_version"] == 3
    assert lists_of(service) == before
    check_alerts(service, promtool, tmp_path, [])
