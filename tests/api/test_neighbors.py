import math

import numpy as np
import pytest

from tests.databases import on_sqlite
from tests.service import LUNCH, camp, two_camps

pytestmark = on_sqlite


def ids(answer):
    return [neighbor["id"] for neighbor in answer["neighbors"]]


@pytest.mark.parametrize("axis", ["users", "items"])
def test_neighbours_are_the_highest_cosines_at_the_rank_asked(service, axis):
    rows, design = two_camps(), np.zeros((60, 40))
    for user, item, rating in rows:
        design[int(user[1:]), int(item[1:])] = rating
    service.load(rows)
    design = design if axis == "users" else design.T
    for rank in (2, 7):
        reduced = design @ np.linalg.svd(design)[2][:rank].T
        unit = reduced / np.linalg.norm(reduced, axis=1, keepdims=True)
        cosines = unit @ unit[3]
        answer = service.get(f"/{axis}/{axis[0]}3/neighbors", rank=rank)
        stated = [neighbor["similarity"] for neighbor in answer["neighbors"]]
        assert stated == pytest.approx(np.sort(cosines)[-2:-12:-1], abs=1e-5)
        assert stated == pytest.approx([cosines[int(name[1:])] for name in ids(answer)], abs=1e-5)
        assert answer["neighbors"][0]["support"] == np.count_nonzero(design[int(ids(answer)[0][1:])])
        report = service.get("/precision", axis=axis, ranks=rank)
        assert (answer["rank"], answer["precision_loss"]) == (rank, report["ranks"][0]["precision_loss"])


def test_the_default_rank_is_the_smallest_that_meets_the_target(service):
    service.load(two_camps(), target_precision=0.85)
    assert service.get("/users/u0/neighbors")["rank"] == service.get("/precision")["recommended_rank"]
    service.configure(neighbor_rank=3)
    assert service.get("/users/u0/neighbors")["rank"] == 3


def test_a_rank_that_the_model_did_not_keep_is_refused(service):
    service.load(two_camps(), max_rank=4)
    assert "max_rank" in service.get("/users/u0/neighbors", rank=5, status=422)["detail"]


def test_items_with_one_rater_stay_out_unless_asked_for(service):
    service.load(two_camps() + [("u0", f"rare{n}", 5) for n in range(12)])
    assert all(name.startswith("i") for name in ids(service.get("/items/rare0/neighbors")))
    assert all(name.startswith("rare") for name in ids(service.get("/items/rare0/neighbors", min_support=1)))


def test_a_small_table_keeps_all_its_neighbours(service):
    service.load(LUNCH)
    assert sorted(ids(service.get("/users/A/neighbors"))) == ["B", "C", "D", "E"]


def test_identical_items_are_each_others_neighbour_and_never_their_own(service):
    rows = two_camps()
    service.load(rows + [(user, "twin", rating) for user, item, rating in rows if item == "i0"])
    for name, other in (("i0", "twin"), ("twin", "i0")):
        found = ids(service.get(f"/items/{name}/neighbors", limit=100))
        assert found[0] == other
        assert name not in found


def test_a_zero_vector_has_no_neighbours_and_is_nobodys(service):
    service.load([*LUNCH, ("Z", "Pizza", 0)])
    assert ids(service.get("/users/Z/neighbors")) == []
    assert "Z" not in ids(service.get("/users/A/neighbors", min_support=1))


@pytest.mark.parametrize("feedback", ["ratings", "events"])
def test_new_users_and_items_are_projected_without_a_refit(service, feedback):
    rows = two_camps()
    service.load(rows, feedback=feedback)
    service.rate(*[("new", item, rating) for user, item, rating in rows if user == "u1"])
    service.rate(*[(user, "new", rating) for user, item, rating in rows if item == "i1"])
    for axis in ("users", "items"):
        answer = service.get(f"/{axis}/new/neighbors", rank=8)
        assert answer["neighbors"][0]["id"] == f"{axis[0]}1"
        assert answer["neighbors"][0]["similarity"] == pytest.approx(1, abs=1e-5)
        assert {camp(name) for name in ids(answer)} == {1}


def test_pages_do_not_repeat_across_a_refit(service):
    service.load(two_camps())
    seen = []
    for seed, page in enumerate(service.pages("/items/i0/neighbors", "neighbors", limit=15), 1):
        seen += [neighbor["id"] for neighbor in page]
        service.load(two_camps(seed=seed))
    assert sorted(seen) == sorted(f"i{n}" for n in range(1, 40))


def test_only_an_id_never_seen_is_a_404_and_no_model_is_a_503(service):
    service.rate(*LUNCH)
    for path in ("/users/A/neighbors", "/items/Pizza/neighbors", "/precision"):
        reply = service.http.get(service.prefix + path)
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    service.fit()
    assert service.get("/users/Pizza/neighbors", status=404)["code"] == "user_not_found"
    assert service.get("/items/A/neighbors", status=404)["code"] == "item_not_found"


def test_a_much_rated_item_asks_more_support_of_its_neighbours(service):
    service.load(two_camps(users=200) + [(f"u{n}", "obscure", 5) for n in range(0, 12, 2)])
    top = service.get("/items/i0/neighbors")
    assert top["min_support"] == math.isqrt(4 * len([row for row in two_camps(users=200) if row[1] == "i0"]))
    assert len(ids(service.get("/items/i0/neighbors", limit=100))) == 40
    assert service.get("/items/obscure/neighbors")["min_support"] == 5
