"""One module of routes for each part of the API, in the order that /docs shows them."""

from app.api.routes import (
    credentials,
    datasets,
    fits,
    health,
    items,
    linalg,
    models,
    neighbors,
    precision,
    predictions,
    ratings,
    recommendations,
    transfer,
    users,
)

ROUTES = (
    datasets,
    ratings,
    transfer,
    recommendations,
    predictions,
    neighbors,
    precision,
    items,
    users,
    fits,
    models,
    credentials,
    linalg,
    health,
)
