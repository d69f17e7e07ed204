import io
from datetime import UTC, date, datetime

import polars as pl
import pytest

from rankwise.errors import Invalid
from rankwise.timestamps import to_datetime
from rankwise.transfer.files.catalogue import open_catalogue
from rankwise.transfer.files.options import CatalogueOptions

FLAGS = "|0|1|0|0|0|1" + "|0" * 13
MOVIELENS = f"1|Café (1995)|01-Jan-1995||http://films.test/1{FLAGS}\n2|B, The (1990)|||{FLAGS}\n"
FILMS = [
    {"item": "01", "title": "Long Night, The (1995)", "tags": ["Drama", "War", "Film-Noir"]},
    {"item": "02", "title": "Noon (2001)", "tags": []},
]
FILMS_CSV = """movieId,title,genres
01,"Long Night, The (1995)",Drama|War|Film-Noir
02,Noon (2001),(no genres listed)
"""
FILMS_DAT = "01::Long Night, The (1995)::Drama|War|Film-Noir\n02::Noon (2001)::\n"


@pytest.fixture
def catalogue(tmp_path):
    def read(content, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_catalogue(path, CatalogueOptions(**options)) as file:
            return list(file.changes()), file.report()

    return read


@pytest.mark.parametrize(
    "content",
    [
        FILMS_CSV,
        FILMS_DAT,
        "Our films\n\n" + FILMS_CSV.replace("\n", "\r\n"),
        "Product Name;Category;Tags;SKU\nLong Night, The (1995);Drama;War, Film-Noir;01\nNoon (2001);;;02\n",
        pl.DataFrame(FILMS).write_ndjson(),
    ],
)
def test_published_and_ordinary_catalogues_need_no_options(catalogue, content):
    assert catalogue(content)[0] == FILMS


def test_movielens_genre_flags_become_tags(catalogue):
    first, _ = catalogue(MOVIELENS.encode("cp1252"))[0]
    assert (first["title"], first["tags"]) == ("Café (1995)", ["Action", "Comedy"])
    assert first["metadata_patch"]["release_date"] == "01-Jan-1995"


def test_parquet_lists_and_structs_are_tags_and_metadata(catalogue):
    item = {"item": "a", "tags": ["x,y", "z"], "metadata": {"price": 1.5}}
    pl.DataFrame([item]).write_parquet(file := io.BytesIO())
    assert catalogue(file.getvalue())[0] == [item]


@pytest.mark.parametrize(
    "cell", ["a|b|c", "a;b;c", '"a, b, c"', '"[""a"",""b"",""c""]"', "\"['a', 'b', 'c']\""]
)
def test_tags_are_split_however_they_are_listed(catalogue, cell):
    assert catalogue(f"id,tags\n1,{cell}\n2,{cell}\n")[0][0] == {"item": "1", "tags": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("title", "x" * 1001, "title is over"),
        ("tags", "|".join(map(str, range(101))), "over 100 tags"),
        ("tags", "x" * 257, "the tag"),
        ("hidden", "maybe", "not true or false"),
        ("available_until", "soon", "not a date"),
        ("metadata", "[1]", "not a JSON object"),
        ("notes", "x" * 17_000, "metadata may be up to"),
        ("title", "a,b", "3 cells"),
    ],
    ids=lambda value: value[:16],
)
def test_a_row_past_a_limit_is_named_by_line(catalogue, column, cell, reason):
    changes, report = catalogue(f"id,{column}\n1,\n2,{cell}\n")
    assert [change["item"] for change in changes] == ["1"]
    assert [error.line for error in report.errors] == [3]
    assert reason in report.errors[0].reason


def test_unfamiliar_names_are_never_stored_as_an_item(catalogue):
    content = "Nummer;Bezeichnung\n1;Tee\n2;Kaffee\n"
    with pytest.raises(Invalid, match="item_column"):
        catalogue(content)
    changes, _ = catalogue(content, item_column="Nummer", title_column="Bezeichnung")
    assert changes == [{"item": "1", "title": "Tee"}, {"item": "2", "title": "Kaffee"}]


@pytest.mark.parametrize(
    "content",
    [
        "userId,movieId,rating\n1,2,3\n",
        "user,item\na,x\n",
        "1::20::4::978300760\n",
        ",Korean,Pizza\nAnn,9,2\n",
    ],
)
def test_ratings_are_not_taken_for_a_catalogue(catalogue, content):
    with pytest.raises(Invalid, match="Send it to /import,"):
        catalogue(content)


@pytest.mark.parametrize("events", [False, True])
@pytest.mark.parametrize("content", [FILMS_CSV, FILMS_DAT, MOVIELENS, "id,name,price\n1,Tea,3\n2,Jam,4\n"])
def test_a_catalogue_is_not_taken_for_ratings(refusal, content, events):
    assert "/import/items" in refusal(content, events=events)


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("shift_jis", ["千と千尋の神隠し", "東京物語", "ラーメン"]),
        ("gbk", ["北京烤鸭", "霸王别姬", "红楼梦"]),
        ("cp949", ["비빔밥", "기생충", "불고기"]),
        ("cp1252", ["à la carte", "Núñez"]),
    ],
)
def test_windows_code_pages_are_recognised(catalogue, encoding, titles):
    content = "id,title\n" + "".join(f"{number},{title}\n" for number, title in enumerate(titles))
    assert [change["title"] for change in catalogue(content.encode(encoding))[0]] == titles


def test_a_key_left_out_of_a_json_line_is_not_cleared(catalogue):
    changes, _ = catalogue('{"id": 1, "title": null, "size": "L"}\n{"id": 2, "hidden": true}\n')
    assert changes == [
        {"item": "1", "title": "", "metadata_patch": {"size": "L"}},
        {"item": "2", "hidden": True},
    ]


def test_a_row_of_totals_is_not_an_item(catalogue):
    changes, report = catalogue("id,title,stock\n1,Tea,3\n2,Jam,4\nTotal,,7\n")
    assert (len(changes), [error.line for error in report.errors]) == (2, [4])


def test_the_rows_of_a_products_variants_do_not_blank_it(catalogue):
    changes, _ = catalogue("Handle,Title,Tags,Size\ntee,Tee,cotton,S\ntee,,,M\n")
    assert changes[1] == {"item": "tee", "metadata_patch": {"Size": "M"}}


def test_the_advice_for_unfamiliar_names_and_chosen_positions_is_a_header(catalogue):
    content, options = "Nummer;Bezeichnung\n1;Tee\n", {"item_column": 1, "title_column": 2}
    with pytest.raises(Invalid, match=r"Set `header` to true\.$"):
        catalogue(content, **options)
    assert catalogue(content, header=True, **options)[0] == [{"item": "1", "title": "Tee"}]


def test_typed_headers_name_the_fields(catalogue):
    content = "item_id:token\tmovie_title:token_seq\tgenre:token_seq\n1\tLong Night\tDrama War\n"
    assert catalogue(content)[0] == [{"item": "1", "title": "Long Night", "tags": ["Drama", "War"]}]


def test_a_catalogue_of_mostly_bad_rows_needs_its_ids_named(catalogue):
    content = "id,sku,title\n,a,Tea\n,b,Jam\n3,c,Oil\n"
    with pytest.raises(Invalid, match=r"Most rows are bad .* `item_column`"):
        catalogue(content)
    assert [change["item"] for change in catalogue(content, item_column="sku")[0]] == ["a", "b", "c"]


@pytest.mark.parametrize("format", ["json", "ndjson", "parquet"])
def test_json_and_parquet_keep_numbers_flags_and_lists(catalogue, format):
    facts = {"stock": 0, "price": 1.5, "adult": False, "sizes": ["S"], "cm": [1.5], "code": "007"}
    getattr(pl.DataFrame([{"id": 1, **facts}]), f"write_{format}")(file := io.BytesIO())
    patch = catalogue(file.getvalue())[0][0]["metadata_patch"]
    assert patch == facts
    assert list(map(type, patch.values())) == list(map(type, facts.values()))


def test_a_column_that_cannot_be_read_clears_nothing(catalogue):
    pl.DataFrame({"id": [1], "photo": [b"x"], "vector": [[0.5] * 99]}).write_parquet(file := io.BytesIO())
    changes, report = catalogue(file.getvalue())
    assert (changes, report.unread) == ([{"item": "1"}], ["photo", "vector"])


@pytest.mark.parametrize("header", ["InvoiceNo,Code,Text,Price,CustomerID", "Rechnung,Code,Text,Price,Kunde"])
def test_orders_give_the_commonest_values_and_nothing_of_the_buyer(catalogue, header):
    content = f"{header}\n1,A,Mug,2,71\n2,A,Mug,2,72\n3,A,,2,73\n4,A,,2,74\n5,A,,2,75\n6,A,damaged,0,76\n"
    changes, report = catalogue(content, item_column="Code", title_column="Text")
    assert changes == [{"item": "A", "title": "Mug", "metadata_patch": {"Price": "2"}}]
    assert len(report.unread) == 2


def test_free_lines_of_orders_count_only_for_an_item_that_was_never_paid_for(catalogue):
    content = "Order,SKU,Title,Price\n1,A,Mug,2\n2,A,lost,0.0\n3,A,lost,$0.00\n3,A,lost,0 EUR\n4,B,Sample,0\n"
    changes, _ = catalogue(content, item_column="SKU")
    found = {change["item"]: (change["title"], change["metadata_patch"]["Price"]) for change in changes}
    assert found == {"A": ("Mug", "2"), "B": ("Sample", "0")}


def test_line_items_are_orders_even_if_no_item_repeats(catalogue):
    content = "Name,Email,Lineitem name,Lineitem sku,Lineitem price\n#1,ann@example.com,Mug,A,2\n"
    changes, _ = catalogue(content, item_column="Lineitem sku")
    assert changes == [{"item": "A", "title": "Mug", "metadata_patch": {"Lineitem price": "2"}}]


def test_a_catalogue_takes_where_and_dotted_paths(catalogue):
    content = '[{"id": 1, "text": {"en": "Tea"}, "stock": 3}, {"id": 2, "text": {"en": "Jam"}, "stock": 0}]'
    changes, report = catalogue(content, title_column="text.en", where="stock > 0")
    assert ([change["title"] for change in changes], report.skipped) == (["Tea"], 1)


def test_a_marker_among_a_catalogues_numeric_ids_is_in_doubt(catalogue):
    content = "id,title\n1,Tea\nNULL,Jam\n"
    with pytest.raises(Invalid, match="NOT IN"):
        catalogue(content)
    assert len(catalogue(content, where="\"id\" NOT IN ('NULL')")[0]) == 1


@pytest.mark.parametrize(
    ("cell", "until"),
    [
        *((day, "2026-04-01") for day in ("2026-03-31", "31/03/2026", "31 March 2026", "20260331", "46112")),
        *((time, "2026-03-31") for time in ("2026-03-31T00:00:00Z", "2026-03-31 00", "1774915200")),
        ("46112.5", "2026-03-31T12:00"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_an_item_is_available_on_both_its_first_and_its_last_day(catalogue, cell, until):
    (change,), _ = catalogue(f"id,available_from,available_until\na,2026-03-01,{cell}")
    assert to_datetime(change["available_from"]) == datetime(2026, 3, 1, tzinfo=UTC)
    assert to_datetime(change["available_until"]) == datetime.fromisoformat(until).replace(tzinfo=UTC)


def test_a_workbooks_date_is_a_whole_day_too(catalogue):
    book = io.BytesIO()
    pl.DataFrame({"id": ["a"], "expires": [date(2026, 3, 31)]}).write_excel(book)
    (change,), _ = catalogue(book.getvalue())
    assert to_datetime(change["available_until"]) == datetime(2026, 4, 1, tzinfo=UTC)
