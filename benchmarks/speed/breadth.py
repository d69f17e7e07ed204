"""The routes that have no peer, timed so that none is out of line."""

from collections.abc import Callable
from statistics import median

from app.model.sparse import SparseRows
from benchmarks.speed.measure import timed
from tests.service import Client

REPEATS = 5


def time_other_routes(client: Client, ratings: SparseRows) -> None:
    def show(name: str, request: Callable[[int], object], repeats: int = REPEATS) -> None:
        seconds = median(timed(lambda n=n: request(n + 1))[0] for n in range(repeats))
        print(f"  {name}: {seconds * 1000:,.1f} ms", flush=True)

    def recommend(name: str, **options: object) -> None:
        show(name, lambda n: client.get(f"/users/{n}/recommendations", **options))

    items = range(min(ratings.width, 10_000))
    catalogue = [{"item": n, "title": f"Item {n}", "tags": [f"t{n % 20}", f"u{n % 7}"]} for n in items]
    show(f"write {len(items):,} items", lambda _: client.post("/items", catalogue), repeats=1)
    recommend("top-10 with filters", tag="t1", without_tag="u1")
    recommend("top-10 explained", explain=True)
    recommend("top-1000", limit=1000)
    for rank_by in ("rating", "similar_users", "similar_items"):
        recommend(f"top-10 by {rank_by}", rank_by=rank_by)
    show("a group of five", lambda n: client.post("/recommendations", {"users": [*range(5 * n, 5 * n + 5)]}))
    show("a cart", lambda n: client.post("/recommendations", {"ratings": [{"item": n}]}))
    show("user neighbours", lambda n: client.get(f"/users/{n}/neighbors"))
    for path in ("/top-rated", "/precision", "/suspects", ""):
        show(f"GET {path or 'the dataset'}", lambda _, path=path: client.get(path))
    show("title search", lambda n: client.get("/items", q=f"item {n}99"))
    show("export of all ratings", lambda _: client.get("/export"), repeats=1)
    show(
        f"write {len(items):,} ratings",
        lambda _: client.rate(*[("heavy", n, 1 + n % 5) for n in items]),
        repeats=1,
    )
    show("top-10 for that user, folded in", lambda _: client.recommended("heavy"))
    show("erase that user", lambda _: client.delete("/users/heavy"), repeats=1)
    client.rate((0, "brief", 3))
    show("erase an item", lambda _: client.delete("/items/brief", purge=True), repeats=1)
