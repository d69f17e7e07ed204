"""The users who are likeliest to take an item."""

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_taken
from rankwise.serving.items import ItemIndex
from rankwise.serving.served import ServedModel


def user_scores(served: ServedModel, items: ItemIndex, position: int, key_count: int) -> NDArray[np.float32]:
    """By user key, up to a count: the score for the item at `position`. It is −∞ for the users known to have
    taken it, for the model's guests, and for those with no history."""
    data = served.model.data
    audiences = served.model.lists.audiences
    prospects = served.prospects
    vector = items.vector(position, audiences.directions)
    gains = prospects.gains(items.blended(audiences.cosines(vector[None])[0]), position)

    # By the tail's numbers: the model's rows, and then the keys of the users whom it lacks.
    fitted_count = len(data.users)
    scores = np.full(fitted_count + key_count, -np.inf, np.float32)
    scores[:fitted_count] = prospects.fitted_scores(gains, position)
    if data.guests is not None:
        scores[data.guests] = -np.inf

    rows = served.tail.rows
    rows = rows[rows["fresh"] & (rows["user"] < len(scores))]
    users, added = prospects.fresh_scores(gains, rows)
    scores[users[users >= fitted_count]] = 0
    scores[users] += added
    on_item = rows[rows["item"] == position]
    scores[on_item["user"][is_taken(on_item["type"].copy())]] = -np.inf

    by_key = scores[fitted_count:]
    by_key[data.users.keys] = scores[:fitted_count]
    return by_key
