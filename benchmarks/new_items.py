"""Lists of new items beside their peers: `python -m benchmarks.new_items LOG CATALOGUE [--embeddings FILE]`.

A tenth of the items are left out of the fit entirely, and then added to the catalogue. They are ranked for
each user, and those that the user liked are to be found. A log of equal ratings is imported as events.

A peer scores a new item by its cosines to the user's items. It has the best of its settings, chosen on the
test items: which terms, which power of the cosine, and how the user's ratings count.

With `--embeddings`, all-MiniLM-L6-v2 vectors of the titles and tags are then sent as `embedding`. They are
kept in that .npy file, and making them needs the `peers` extra.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rankwise.cli.workspace import throwaway_workspace
from rankwise.dataset_settings import DatasetSettings
from rankwise.linalg.sparse import SparseRows
from rankwise.linalg.svd import unit_rows
from rankwise.loading.context import StoredContext
from rankwise.models.popularity import default_like_threshold
from rankwise.services.call import Call
from rankwise.serving.catalogue import ItemFilter
from rankwise.serving.recommend import ListQuery, recommend
from rankwise.serving.scorers.relevance import relevance
from rankwise.store import datasets, fits, items
from rankwise.training.list_quality import LENGTH, grade
from rankwise.transfer.files.catalogue import Change, open_catalogue
from rankwise.transfer.files.options import CatalogueOptions, ReadOptions
from rankwise.transfer.files.ratings import open_ratings
from rankwise.transfer.importing import ImportRules, import_file
from rankwise.worker.loop import fit_next

NAME, ENCODER = "new", "Xenova/all-MiniLM-L6-v2"
POWERS, GRAM_LENGTHS = (0.5, 1, 1.5, 2, 3), ((), (3,), (4,), (3, 4, 5))


@dataclass(frozen=True)
class Task:
    """A log without the new items, and what is to be found among those."""

    catalogue: list[Change]
    new: NDArray[np.bool_]
    """By item of the catalogue."""
    log: pl.DataFrame
    events: bool
    users: list[str]
    profiles: list[csr_array]
    """(users, items), once for each way in which a peer may count ratings."""
    relevant: SparseRows
    """(users, new items)."""

    def ndcg(self, lists: NDArray[np.integer]) -> float:
        return grade(self.relevant, lists.astype(np.int32), 1).ndcg


def make_task(log_path: Path, catalogue_path: Path, seed: int) -> Task:
    with open_ratings(log_path, ReadOptions(), events=False, scale=None) as file:
        log = pl.concat(file.frames()).select("user", "item", "rating", "timestamp")
    with open_catalogue(catalogue_path, CatalogueOptions()) as described:
        catalogue = list(described.changes())
    new = np.random.default_rng(seed).permutation(len(catalogue)) < len(catalogue) // 10
    columns = log["item"].replace_strict({item["item"]: at for at, item in enumerate(catalogue)}).to_numpy()
    names, rows = np.unique(log["user"].to_numpy(), return_inverse=True)
    ratings, old = log["rating"].to_numpy().astype(np.float32), ~new[columns]
    events = not np.ptp(ratings)
    liked = (
        np.ones(len(log), bool)
        if events
        else ratings
        >= default_like_threshold(
            SparseRows.of_entries(columns[old].astype(np.int32), ratings[old], len(catalogue))
        )
    )
    users = np.intersect1d(rows[old], rows[liked & ~old])

    def table(values: NDArray) -> csr_array:
        whole = csr_array((values.astype(np.float32), (rows, columns)), (len(names), len(catalogue)))[users]
        whole.eliminate_zeros()
        return whole

    weightings = [old] if events else [old, old & liked, old * ratings, old * (ratings - ratings[old].mean())]
    wanted = table(liked)[:, new].sorted_indices()
    relevant = SparseRows(
        wanted.indptr.astype(np.int64), wanted.indices.astype(np.int32), wanted.data, new.sum()
    )
    profiles = list(map(table, weightings))
    return Task(catalogue, new, log.filter(old), events, names[users].tolist(), profiles, relevant)


def write_items(call: Call, changes: Sequence[Change]) -> None:
    with call.database.write() as connection:
        items.write(connection, datasets.get(connection, NAME, lock=True), changes)


def fit_and_launch(call: Call, task: Task) -> None:
    """Fit on the old items, and then add the whole catalogue."""
    task.log.write_parquet(file := BytesIO())
    file.seek(0)
    rules = ImportRules(settings=DatasetSettings(feedback="events" if task.events else "ratings"))
    import_file(call.database, NAME, file, ReadOptions(), rules)
    with call.database.write() as connection:
        fits.request(connection, datasets.get(connection, NAME, lock=True))
    fit_next(call.database, lease_seconds=600)
    write_items(call, task.catalogue)


def served_ndcg(call: Call, task: Task) -> float:
    """Of the lists that Rankwise serves, with the new items as `candidates`."""
    with call.database.read() as connection:
        dataset_id = datasets.get(connection, NAME).id
    dataset, loaded = call.runtime.caches.registry.load(dataset_id)
    context = StoredContext(dataset, loaded, *datasets.find_users(call.database, dataset, task.users))
    context.require_model()
    numbers = {task.catalogue[at]["item"]: n for n, at in enumerate(np.flatnonzero(task.new))}
    query = ListQuery(LENGTH, only=[ItemFilter(candidates=list(numbers))])
    lists = (recommend(context, [user], relevance(context, user), query) for user in range(len(task.users)))
    return task.ndcg(np.array([[numbers[entry["item"]] for entry in found.items] for found in lists]))


def peer_ndcg(task: Task, cosines: NDArray[np.floating]) -> float:
    """Of nearest neighbours by some `cosines` (items, new items), at their best."""
    best = 0.0
    for power, profiles in product(POWERS, task.profiles):
        scores = profiles @ np.maximum(cosines, 0, dtype=np.float32) ** power
        top = np.argpartition(-scores, LENGTH, axis=1)[:, :LENGTH]
        order = np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1)
        best = max(best, task.ndcg(np.take_along_axis(top, order, axis=1)))
    return best


def tfidf_cosines(task: Task) -> Iterator[NDArray[np.floating]]:
    """By words and tags, with and without character n-grams, and with and without metadata."""
    has_metadata = any(item.get("metadata_patch") for item in task.catalogue)
    for lengths, with_metadata in product(GRAM_LENGTHS, {False, has_metadata}):
        numbers: dict[object, int] = {}
        entries = []
        for row, item in enumerate(task.catalogue):
            words = [f" {word} " for word in re.findall(r"\w+", item.get("title", "").lower())]
            grams = [word[at : at + n] for word in words for n in lengths for at in range(len(word) - n + 1)]
            values = item.get("metadata_patch", {}).items() if with_metadata else ()
            counts = Counter([*words, *grams, *item.get("tags", ()), *(pair for pair in values if pair[1])])
            entries += [(row, numbers.setdefault(term, len(numbers)), n) for term, n in counts.items()]
        rows, terms, counted = np.array(entries).T
        weights = (1 + np.log(counted)) * (1 + np.log(len(task.catalogue) / np.bincount(terms)[terms]))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        vectors = csr_array((weights, (rows, terms)), (len(task.catalogue), len(numbers)))
        yield (vectors @ vectors[task.new].T).toarray()


def embed(catalogue: list[Change]) -> NDArray[np.float32]:
    """The mean of the encoder's token vectors, at length 1, as sentence-transformers computes it."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    encoder, vectors = InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx")), []
    for item in catalogue:
        tokens = tokenizer.encode(", ".join([item.get("title", ""), *item.get("tags", ())]))
        ids = np.array([tokens.ids[: sum(tokens.attention_mask)]])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors.append(encoder.run(None, inputs)[0][0].mean(axis=0))
    return unit_rows(np.array(vectors))


def send_embeddings(call: Call, task: Task, vectors: NDArray[np.float32]) -> None:
    pairs = zip(task.catalogue, vectors.tolist(), strict=True)
    write_items(call, [{"item": item["item"], "embedding": vector} for item, vector in pairs])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("--embeddings", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="picks the tenth; constants were chosen on 0")
    arguments = parser.parse_args()
    task = make_task(arguments.log, arguments.catalogue, arguments.seed)
    with throwaway_workspace() as scratch:
        fit_and_launch(call := scratch.call(), task)
        results = {"TF-IDF": (served_ndcg(call, task), max(peer_ndcg(task, c) for c in tfidf_cosines(task)))}
        if path := arguments.embeddings:
            if not path.exists():
                np.save(path, embed(task.catalogue))
            send_embeddings(call, task, vectors := np.load(path))
            results["embeddings"] = served_ndcg(call, task), peer_ndcg(task, vectors @ vectors[task.new].T)
    print(f"{task.new.sum():,} new items, ranked for {len(task.users):,} users")
    for peer, (ours, theirs) in results.items():
        print(f"NDCG@10 {ours:.4f}, nearest neighbours by {peer} {theirs:.4f}: {ours / theirs:.2f}x")
    return int(any(ours <= theirs for ours, theirs in results.values()))


if __name__ == "__main__":
    sys.exit(main())
