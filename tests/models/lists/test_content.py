"""The kernels of content, against plain numpy."""

import numpy as np
import pytest

from rankwise.models.lists.content.blends import fit_blends
from rankwise.models.lists.content.similarity import KIND_WEIGHTS, RARITY, Content, Similarity, term_rows
from rankwise.models.lists.content.sketches import NO_SKETCH, WORDS, sketch, sketch_cosines
from rankwise.models.lists.content.terms import Kind, Vocabulary

SIZE = 80
KEYS = np.arange(SIZE, dtype=np.int32)


@pytest.fixture(scope="module")
def content():
    random, vocabulary = np.random.default_rng(0), Vocabulary()
    words = ["".join(random.choice(list("abcd"), 5)) for _ in range(40)]
    terms = term_rows(
        vocabulary.terms(" ".join(random.choice(words, 4)), [f"t{n % 7}"], {"brand": f"b{n % 9}"})
        for n in range(SIZE)
    )
    return Content().with_items(SIZE, KEYS, terms, vocabulary.kinds(), NO_SKETCH * SIZE)


def test_cosines_and_the_nearest_are_those_of_tf_idf(content):
    table = content.terms.to_dense()
    counts, kinds = table.sum(axis=0), np.array([KIND_WEIGHTS[kind] for kind in Kind])[content.kinds]
    vectors = table * kinds * (counts > 1) * np.log1p(SIZE / counts) ** RARITY
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    similarity, expected = Similarity(content), vectors @ vectors.T
    np.testing.assert_allclose(similarity.cosines(3), expected[3], atol=1e-6)
    found, cosines = similarity.nearest(KEYS[:10], KEYS[10:], 5)
    np.testing.assert_allclose(cosines, -np.sort(-expected[:10, 10:])[:, :5], atol=1e-6)
    np.testing.assert_allclose(cosines, np.take_along_axis(expected[:10, 10:], found, axis=1), atol=1e-6)


def test_sketches_estimate_cosines():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(500, 300)).astype(np.float32)
    vectors[1:20] += np.linspace(0.2, 3, 19)[:, None] * vectors[0]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    sketches = np.frombuffer(b"".join(sketch(list(vectors))), np.uint64).reshape(-1, WORDS)
    np.testing.assert_allclose(
        sketch_cosines(sketches, sketches[0])[:20], vectors[:20] @ vectors[0], atol=0.12
    )
    assert sketch([np.zeros(3, np.float32)]) == [NO_SKETCH]


def test_numbers_and_long_texts_in_metadata_are_no_terms():
    metadata = {"price": "1.5e3", "stock": 4, "new": True, "blurb": "word " * 50, "sizes": [1, {"a": "b"}]}
    assert Vocabulary().terms(None, (), metadata) == []


def test_blends_use_only_the_rows_allowed_and_weigh_under_a_half(content):
    support = np.arange(60) % 3
    weights = fit_blends(Similarity(content), KEYS[60:], KEYS[:60], support).matrix.toarray()
    assert not weights[:, support == 0].any()
    assert 0.25 < weights.sum(axis=1).min() <= weights.sum(axis=1).max() < 0.5
