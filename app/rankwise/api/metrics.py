"""Prometheus metrics.

Requests are counted by the processes on this port. The rest is read from SQL.
"""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from rankwise import timestamps
from rankwise.errors import Unavailable
from rankwise.limits import MAX_DATASETS
from rankwise.services.call import Call
from rankwise.services.health.findings import CODES
from rankwise.services.health.report import health_of_all
from rankwise.services.pages import PageRow
from rankwise.services.predictions import Predictions
from rankwise.serving.recommend import ItemList
from rankwise.store import datasets, fits, models
from rankwise.timestamps import SECOND
from rankwise.training.quality import Quality

_OWN = CollectorRegistry()
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60)

_REQUEST_SECONDS = Histogram(
    "rankwise_request_seconds",
    "Time to answer.",
    ["method", "route", "status"],
    buckets=_BUCKETS,
    registry=_OWN,
)
_ANSWERS = Counter(
    "rankwise_answers",
    "Predictions and lists. The bases mean and popular are fallbacks.",
    ["basis"],
    registry=_OWN,
)
# Looking a label up costs more than counting does, and there are few of them.
request_seconds_by = cache(_REQUEST_SECONDS.labels)
_answers_by = cache(_ANSWERS.labels)


def count_list(answer: ItemList) -> None:
    """Count what a personal list rests on."""
    _answers_by(answer.basis).inc()


def count_row(row: PageRow) -> None:
    """The same for a personal row of a page."""
    _answers_by(row["basis"]).inc()


def count_predictions(answer: Predictions) -> None:
    """Count what each prediction rests on."""
    bases = [prediction["basis"] for prediction in answer.predictions]
    for basis in set(bases):
        _answers_by(basis).inc(bases.count(basis))


def report(call: Call) -> bytes:
    """Every metric, in Prometheus' text format."""
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_OWN)
    registry.register(_StoredState(call))
    return generate_latest(registry)


class _StoredState(Collector):
    def __init__(self, call: Call) -> None:
        self._call = call

    def collect(self) -> Iterator[Metric]:
        try:
            yield from [*_model_gauges(self._call), *_health_gauges(self._call)]
            up = True
        except Unavailable:
            up = False
        yield GaugeMetricFamily("rankwise_database_up", "Whether the database answered.", up)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"rankwise_{name}", meaning, labels=["dataset", *labels])


def _model_gauges(call: Call) -> list[Metric]:
    ratings = _gauge("ratings", "Ratings stored.")
    unfitted = _gauge("unfitted_ratings", "Ratings written or deleted since the served model.")
    failed = _gauge("last_fit_failed", "Whether the last fit to finish failed.")
    age = _gauge("model_age_seconds", "Time since the served model was published.")
    stages = _gauge("fit_stage_seconds", "The time that each stage of the served model's fit took.", "stage")
    ndcg = _gauge("model_ndcg", "NDCG@10 of the served model's lists, on held-out rows.")
    rmse = _gauge("model_rmse", "RMSE of the served model's predicted ratings, on held-out rows.")
    with call.database.read() as connection:
        for dataset in datasets.page(connection, 0, MAX_DATASETS):
            record = models.served(connection, dataset)
            fit = fits.latest(connection, dataset, finished=True)
            ratings.add_metric([dataset.name], dataset.interaction_count)
            unfitted.add_metric([dataset.name], models.unfitted_ratings(dataset, record))
            failed.add_metric([dataset.name], bool(fit and fit.status == "failed"))
            if not record:
                continue

            age.add_metric([dataset.name], (timestamps.now() - record.created_at) / SECOND)
            for stage, seconds in record.summary["seconds"].items():
                stages.add_metric([dataset.name, stage], seconds)
            quality = Quality.of(record.summary["quality"])
            if quality and quality.lists:
                ndcg.add_metric([dataset.name], quality.lists.ndcg)
            if quality and quality.ratings:
                rmse.add_metric([dataset.name], quality.ratings.rmse)
    return [ratings, unfitted, failed, age, stages, ndcg, rmse]


def _health_gauges(call: Call) -> list[Metric]:
    findings = _gauge("health", "Whether the dataset's health has this finding.", "code")
    age = _gauge("newest_event_age_seconds", "Time since the date of the newest event or rating.")
    for name, health in health_of_all(call).items():
        found = {finding.code for finding in health.findings}
        for code in CODES:
            findings.add_metric([name, code], code in found)
        if health.newest_event_at:
            newest_at = timestamps.from_datetime(health.newest_event_at)
            age.add_metric([name], (timestamps.now() - newest_at) / SECOND)
    return [findings, age]
