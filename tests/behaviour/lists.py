"""Writes generated rows to the API, and reads and compares its lists."""

from statistics import mean

from tests.behaviour.logs import GENRES, genre_of
from tests.service import listed

PANEL = 18
RELATED_KINDS = ("similar", "together", "next")


def load(service, site, rows, catalogue=None):
    """Make a dataset of these rows, and fit it. No list reads the rank report, so that is kept small."""
    service.configure(feedback="ratings" if site.has_ratings else "events", max_rank=4)
    service.post("/items", catalogue or site.catalogue)
    write(service, rows)
    service.fit()


def write(service, rows):
    ratings = [row[:4] if row.time else row[:3] for row in rows if isinstance(row.kind, int)]
    if ratings:
        service.rate(*ratings)
    service.track([row for row in rows if isinstance(row.kind, str)])


def now_and_after_a_fit(service):
    """Runs a loop's body twice: on the live counts, and on a model that has learnt the same rows."""
    yield "before a fit"
    service.fit()
    yield "after a fit"


def top(service, path, limit=10, **params):
    return listed(service.get(path, limit=limit, **params))


def whole_list(service, user):
    return service.recommended(user, limit=1000)


def guest_list(service, ratings, **options):
    """The entries for a guest who sends these items, each with its rating or None."""
    sent = [{"item": item} | ({"rating": stars} if stars else {}) for item, stars in ratings.items()]
    return service.post("/recommendations", {"ratings": sent, **options})["items"]


def everyones_lists(service):
    """The first ten of each kind of list. A personal or related list is asked for several times."""
    return {
        "personal": [service.recommended(f"u{user}") for user in range(PANEL)],
        "newcomer": [service.recommended("newcomer")],
        "popular": [top(service, "/popular")],
        "trending": [top(service, "/trending")],
        "two weeks": [top(service, "/trending", days=14)],
        **{
            kind: [top(service, f"/items/{genre}-0/related", kind=kind) for genre in GENRES[:3]]
            for kind in RELATED_KINDS
        },
    }


def shares_kept(before, after):
    """For each kind of list: the share of its items that are still on it."""
    return {
        kind: mean(len(set(old) & set(new)) / len(old) for old, new in zip(lists, after[kind], strict=True))
        for kind, lists in before.items()
    }


def fame(service, items):
    """Some items' mean number of users, over that of all items."""
    users = {entry["item"]: entry["score"] for entry in service.get("/popular", limit=1000)["items"]}
    return mean(users[item] for item in items) / mean(users.values())


def share_of(genre, items):
    return mean(genre_of(item) == genre for item in items)


def mean_place(genre, items):
    return mean(place for place, item in enumerate(items) if genre_of(item) == genre)


def chosen(service):
    """What the newest fit decided about the lists of the whole dataset."""
    return service.get("/models")["models"][0]["chosen"]["lists"]
