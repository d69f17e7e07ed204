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
from rankwise.services.predictions import Predictions
from rankwise.serving.recommend import ItemList
from rankwise.store import datasets, fits, models
from rankwise.store.database import Database
from rankwise.timestamps import SECOND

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
    registry.register(_StoredState(call.database))
    return generate_latest(registry)


class _StoredState(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        try:
            yield from self._gauges()
            up = True
        except Unavailable:
            up = False
        yield GaugeMetricFamily("rankwise_database_up", "Whether the database answered.", up)

    def _gauges(self) -> list[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"rankwise_{name}", meaning, labels=["dataset", *labels])

        ratings = gauge("ratings", "Ratings stored.")
        unfitted = gauge("unfitted_ratings", "Ratings written or deleted since the served model.")
        failed = gauge("last_fit_failed", "Whether the last fit to finish failed.")
        age = gauge("model_age_seconds", "Time since the served model was published.")
        stages = gauge(
            "fit_stage_seconds", "The time that each stage of the served model's fit took.", "stage"
        )
        with self._database.read() as connection:
            for dataset in datasets.page(connection, 0, MAX_DATASETS):
                record, fit = (
                    models.served(connection, dataset),
                    fits.latest(connection, dataset, finished=True),
                )
                ratings.add_metric([dataset.name], dataset.interaction_count)
                unfitted.add_metric([dataset.name], models.unfitted_ratings(dataset, record))
                failed.add_metric([dataset.name], bool(fit and fit.status == "failed"))
                if record:
                    age.add_metric([dataset.name], (timestamps.now() - record.created_at) / SECOND)
                    for stage, seconds in record.summary["seconds"].items():
                        stages.add_metric([dataset.name, stage], seconds)
        return [ratings, unfitted, failed, age, stages]
