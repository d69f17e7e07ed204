"""The API's routes, in a file for each subject. A route names who may call it, and calls a service."""

from rankwise.api.routes import (
    credentials,
    datasets,
    events,
    files,
    fits,
    health,
    items,
    linalg,
    lists,
    models,
    neighbors,
    precision,
    predictions,
    ratings,
    scenarios,
    users,
)

ROUTERS = [
    datasets.router,
    ratings.busy_router,
    ratings.router,
    events.busy_router,
    events.router,
    files.router,
    lists.router,
    scenarios.router,
    predictions.router,
    neighbors.router,
    precision.router,
    items.router,
    items.busy_router,
    users.router,
    fits.router,
    models.router,
    credentials.router,
    linalg.router,
    health.router,
]
"""In the order that /docs shows them."""
