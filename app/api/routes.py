"""Every route, declared once: its method, path, service and permission. The rest follows from these."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_type_hints

from app.api import health
from app.api.access import Permission
from app.dataset_settings import DatasetSettings
from app.services import (
    credentials,
    datasets,
    events,
    exports,
    imports,
    items,
    linalg,
    lists,
    models,
    neighbors,
    predictions,
    ratings,
    scenario_stats,
    scenarios,
    users,
)

D = "/v1/datasets/{dataset}"

OPEN, READ, WRITE, ADMIN = Permission(None), Permission("read"), Permission("write"), Permission("admin")
ANY_TOKEN = Permission("read", tokens="any")
OWN_READ, OWN_WRITE = Permission("read", tokens="user"), Permission("write", tokens="user")
OPERATOR = Permission("admin", all_datasets=True)


@dataclass(frozen=True)
class Route:
    """A service, reached over HTTP.

    The service's parameters say what the request holds. `query` and `body` have schemas, and `file` is the
    raw body. Any other without a default is an id: from the path if that names it, else from the query.
    """

    method: str
    path: str
    service: Callable[..., Any]
    permission: Permission
    name: str = ""
    """The operation's id, if it is not the service's name."""
    counted: bool = False
    """Whether the metrics count what its answers rest on."""
    example: str = field(default="", repr=False)
    """Of the `file`."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """What matches the path as it was sent. Decoded first, a %2F in an id could lead to another route."""
        return re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", self.path))

    @cached_property
    def hints(self) -> dict[str, Any]:
        """The types of the service's `return`, and of the parameters that a request fills."""
        hints, parameters = (
            get_type_hints(self.service, include_extras=True),
            inspect.signature(self.service).parameters,
        )
        filled = [name for name, each in parameters.items() if name != "call" and each.default is each.empty]
        return {name: hints[name] for name in (*filled, "return")}

    @cached_property
    def query_ids(self) -> list[str]:
        """The ids that come in the query, where no proxy can decode them into another route."""
        return [
            name
            for name in self.hints
            if name not in ("query", "body", "file", "return", *self.pattern.groupindex)
        ]

    @cached_property
    def body_is_optional(self) -> bool:
        """Whether an empty body stands for `{}`. It does where that would be a whole request."""
        return self.hints.get("body") in (DatasetSettings, credentials.TokenRequest)


ROUTES: dict[str, list[Route]] = {
    "Datasets": [
        Route("GET", "/v1/datasets", datasets.list_datasets, READ),
        Route("GET", D, datasets.get_dataset, READ),
        Route("PUT", D, datasets.configure_dataset, ADMIN),
        Route("DELETE", D, datasets.delete_dataset, ADMIN),
    ],
    "Ratings": [
        Route("POST", D + "/ratings", ratings.write_ratings, OWN_WRITE),
        Route("GET", D + "/users/{user}/ratings", ratings.list_ratings, OWN_READ),
        Route("DELETE", D + "/users/{user}/ratings/{item}", ratings.delete_rating, OWN_WRITE),
        Route("DELETE", D + "/ratings", ratings.delete_rating, OWN_WRITE, "delete_rating_by_query"),
    ],
    "Events": [
        Route("POST", D + "/events", events.write_events, OWN_WRITE),
        Route("GET", D + "/users/{user}/events", events.list_events, OWN_READ),
        Route("DELETE", D + "/users/{user}/events/{id}", events.delete_event, OWN_WRITE),
        Route("DELETE", D + "/events", events.delete_event, OWN_WRITE, "delete_event_by_query"),
    ],
    "Import and export": [
        Route("POST", D + "/import", imports.import_file, WRITE, example="user,item,rating\nE,Pizza,9\n"),
        Route(
            "POST", D + "/import/items", imports.import_items, WRITE, example="item,title\nPizza,Luigi's\n"
        ),
        Route("GET", D + "/imports", imports.list_imports, READ),
        Route("GET", D + "/export", exports.export_file, READ),
        Route("GET", D + "/export/events", exports.export_events, READ),
        Route("GET", D + "/export/items", exports.export_items, READ),
        Route("GET", D + "/export/vectors", exports.export_vectors, READ),
        Route("GET", D + "/export/recommendations", exports.export_recommendations, READ),
    ],
    "Recommendations": [
        Route("GET", D + "/users/{user}/recommendations", lists.recommend_to_user, OWN_READ, counted=True),
        Route(
            "POST", D + "/recommendations", lists.recommend_to_anyone, ANY_TOKEN, "recommend", counted=True
        ),
        Route("GET", D + "/users/{user}/again", lists.list_again, OWN_READ, counted=True),
        Route("GET", D + "/items/{item}/related", lists.list_related, ANY_TOKEN),
        Route("GET", D + "/trending", lists.list_trending, ANY_TOKEN),
        Route("GET", D + "/popular", lists.list_popular, ANY_TOKEN),
        Route("GET", D + "/top-rated", lists.list_top_rated, ANY_TOKEN),
    ],
    "Scenarios": [
        Route("GET", D + "/scenarios", scenarios.list_scenarios, READ),
        Route("PUT", D + "/scenarios/{name}", scenarios.save_scenario, ADMIN),
        Route("GET", D + "/scenarios/{name}", scenarios.get_scenario, READ),
        Route("DELETE", D + "/scenarios/{name}", scenarios.delete_scenario, ADMIN),
        Route("GET", D + "/scenarios/{name}/stats", scenario_stats.report_scenario_stats, READ),
    ],
    "Predictions": [
        Route("GET", D + "/users/{user}/predictions", predictions.predict_for_user, OWN_READ, counted=True),
        Route("POST", D + "/predictions", predictions.predict_pairs, ANY_TOKEN, counted=True),
    ],
    "Neighbours": [
        Route("GET", D + "/users/{user}/neighbors", neighbors.list_user_neighbors, READ),
        Route("GET", D + "/items/{item}/neighbors", neighbors.list_item_neighbors, ANY_TOKEN),
    ],
    "Precision": [Route("GET", D + "/precision", neighbors.report_precision, READ)],
    "Catalogue": [
        Route("PUT", D + "/items/{item}", items.write_item, WRITE),
        Route("POST", D + "/items", items.write_items, WRITE),
        Route("GET", D + "/items", items.list_items, READ),
        Route("GET", D + "/items/{item}", items.get_item, READ),
        Route("DELETE", D + "/items/{item}", items.erase_item, WRITE),
        Route("DELETE", D + "/items", items.erase_item, WRITE, "erase_item_by_query"),
    ],
    "Users": [
        Route("GET", D + "/users", users.list_users, READ),
        Route("DELETE", D + "/users/{user}", users.erase_user, WRITE),
        Route("DELETE", D + "/users", users.erase_user, WRITE, "erase_user_by_query"),
        Route("POST", D + "/users/{user}/merge", users.merge_users, WRITE),
        Route("POST", D + "/merge", users.merge_users, WRITE, "merge_users_by_query"),
        Route("GET", D + "/suspects", users.list_suspects, READ),
        Route("GET", D + "/excluded-users", users.list_excluded_users, READ),
        Route("POST", D + "/excluded-users", users.set_exclusions, ADMIN),
        Route("PUT", D + "/excluded-users/{user}", users.exclude_user, ADMIN),
        Route("PUT", D + "/excluded-users", users.exclude_user, ADMIN, "exclude_user_by_query"),
        Route("DELETE", D + "/excluded-users/{user}", users.readmit_user, ADMIN),
        Route("DELETE", D + "/excluded-users", users.readmit_user, ADMIN, "readmit_user_by_query"),
    ],
    "Fits": [
        Route("POST", D + "/fits", models.request_fit, WRITE),
        Route("GET", D + "/fits/{fit_id}", models.get_fit, READ),
    ],
    "Models": [
        Route("GET", D + "/models", models.list_models, READ),
        Route("PUT", D + "/models/pin", models.pin_model, ADMIN),
        Route("DELETE", D + "/models/pin", models.unpin_model, ADMIN),
    ],
    "Keys and tokens": [
        Route("GET", "/v1/access", credentials.get_access, READ),
        Route("POST", "/v1/keys", credentials.create_key, OPERATOR),
        Route("GET", "/v1/keys", credentials.list_keys, OPERATOR),
        Route("DELETE", "/v1/keys/{key_id}", credentials.revoke_key, OPERATOR),
        Route("POST", D + "/tokens", credentials.mint_token, WRITE),
    ],
    "Linear algebra": [Route("POST", "/v1/linalg/homogeneous", linalg.solve_homogeneous_system, READ)],
    "Health": [
        Route("GET", "/healthz", health.check_alive, OPEN),
        Route("GET", "/readyz", health.check_ready, OPEN),
        Route("GET", "/metrics", health.report_metrics, Permission("read", all_datasets=True)),
    ],
}
"""By heading, in the order that /docs shows them."""
