import gzip
import io
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter
from pydantic import ValidationError

from rankwise.transfer.files import formats, text
from rankwise.transfer.files.options import ReadOptions

RATINGS = [("042", "2e5", 4.5), ("Noël", "NA", 0.0), ("null", "Salt, pepper", 3.0)]
CSV = 'user,item,rating\n042,2e5,4.5\nNoël,NA,0\nnull,"Salt, pepper",3\n'
FRAME = pl.DataFrame(RATINGS, ["user", "item", "rating"], orient="row")


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


SAME = {
    "plain": CSV,
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CSV.replace("\n", "\r"),
    "utf-16": CSV.encode("utf-16"),
    "cp1252": CSV.encode("cp1252"),
    "gzip": gzip.compress(CSV.encode()),
    "titled": "My ratings,,\nExported,today\n\n" + CSV.replace("\nnull", "\n,,\nnull"),
    "padded": 'user, item, rating\n042 , 2e5, 4.5\nNoël, NA , 0\nnull, "Salt, pepper" , 3',
    "joined": CSV.replace("\nnull", "\nuser,item,rating\nnull"),
    "semicolons": "sep=;\nUser;Item;Score\n042;2e5;4,5\nNoël;NA;0\nnull;Salt, pepper;3\n",
    "tabs": "042\t2e5\t4.5\nNoël\tNA\t0\nnull\tSalt, pepper\t3\n",
    "colons": "042::2e5::4.5\nNoël::NA::0\nnull::Salt, pepper::3\n",
    "spaces": '042   2e5 4,5\n Noël NA  0\nnull "Salt, pepper" 3 \n',
    "jsonl": FRAME.write_ndjson(),
    "parquet": parquet(FRAME),
    "gzipped parquet": gzip.compress(parquet(FRAME)),
    "xlsx": workbook(notes=[["Read me"]], ratings=[["Title"], [], FRAME.columns, *RATINGS]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_ratings(read, form):
    outcome = read(SAME[form])
    assert (outcome.ratings, outcome.bad_lines) == (RATINGS, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no_usable_rows: The file is empty"),
        ("user,item,rating\n", "no ratings below"),
        ("user,item,rating\na,x,fine\n", "line 2, the rating 'fine'"),
        ('user,item,rating\na,x,1\nb,"y,2\nc,z,3\n', "unclosed_quote: The quote on line 3"),
        ('[{"user": "a", "item": "x"}, {"user"', "JSON array is cut off"),
        ("<html>\n<table>\n<tr><td>a b</td> <td>1</td></tr>\n", "The file is HTML"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as CSV or xlsx"),
        (bytes(range(256)) * 4, "unknown_format"),
        (SAME["gzip"][:-9], "damaged_file"),
        (SAME["parquet"][:-9], "damaged_file"),
        (SAME["xlsx"][:-99], "damaged_file"),
    ],
    ids=range(11),
)
def test_an_unusable_file_names_its_cause(refusal, content, cause):
    assert cause in refusal(content)


def test_the_size_limit_counts_unpacked_bytes(refusal, monkeypatch):
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 1000)
    assert refusal(gzip.compress(CSV.encode() * 100)).startswith("file_too_large")


def test_encoding_can_be_named(read, refusal):
    content = "user,item,rating\nИван,x,1\n".encode("cp1251")
    assert read(content, encoding="cp1251").ratings == [("Иван", "x", 1)]
    assert "`encoding`" in refusal(content, encoding="utf-8")


@pytest.mark.parametrize("options", [{"encoding": "hex"}, {"delimiter": "ab"}, {"separator": ","}])
def test_unusable_options_are_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


@pytest.mark.parametrize("block", [45, 50, 64, 2**21])
def test_lines_are_physical_wherever_blocks_end(read, monkeypatch, block):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    outcome = read("user,item,rating,note\n" + 'a,x,1,"one,\n""two""\n"\n\nb,y,bad,\n' * 5)
    assert outcome.ratings == [("a", "x", 1)] * 5
    assert outcome.bad_lines == [6, 11, 16, 21, 26]


def test_quotes_inside_unquoted_text_are_kept(read):
    outcome = read('a\t"Heroes" (1977)\t1\nb\t12" single\t2\n')
    assert outcome.frame["item"].to_list() == ['"Heroes" (1977)', '12" single']


def test_json_numbers_keep_their_digits_and_keys_may_come_late(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 10)
    outcome = read(
        '{"user": 123456789012345678901, "item": 7, "rating": 1}\n\n{"user": \n{"user": "\\ud800"}\n'
        '{"user": "b", "item": "x", "rating": "2", "timestamp": 5}\n'
    )
    assert outcome.frame.rows() == [("123456789012345678901", "7", 1, None), ("b", "x", 2, 5_000_000)]
    assert outcome.bad_lines == [3, 4]


def test_typed_parquet_columns(read):
    frame = pl.DataFrame({"user": [7.0], "item": [8], "tags": [["a"]], "rating": [1.125]})
    content = parquet(frame.with_columns(date=datetime(1970, 1, 2)))
    assert read(content).frame.rows() == [("7", "8", 1.125, 86_400_000_000)]


def test_a_workbook_has_typed_cells_and_row_numbers(read):
    header = ["user", "item", "rating", "date"]
    outcome = read(workbook(a=[[], [], header, [7, 9780306406157, 4.125, datetime(1970, 1, 2)], [7, 8, "x"]]))
    assert outcome.frame.rows() == [("7", "9780306406157", 4.125, 86_400_000_000)]
    assert outcome.bad_lines == [5]


def test_several_sheets_need_a_choice(read, refusal):
    content = workbook(old=[["a", "x", 1]], new=[["b", "y", 2]])
    assert "`sheet`" in refusal(content)
    assert read(content, sheet="new").ratings == read(content, sheet=2).ratings == [("b", "y", 2)]


def test_a_gzip_bomb_is_refused_long_before_the_size_limit(refusal, monkeypatch):
    monkeypatch.setattr("rankwise.transfer.files.formats._ANY_GZIP_MAY_HOLD", 1000)
    assert "100 times its size" in refusal(gzip.compress(b"a,x,1\n" * 100_000))


@pytest.mark.parametrize("title", ["", "Our reviews\n"])
@pytest.mark.parametrize("line", ["A fine place to eat", "Food: 5 | Staff: 4 | View: 2", "hot; quick; cheap"])
def test_lines_inside_quotes_do_not_decide_the_delimiter(read, title, line):
    review = '"' + "\n".join([line] * 9) + '"'
    content = f"{title}user,item,rating,review\na,x,1,{review}\nb,y,2,{review}\n"
    assert read(content).ratings == [("a", "x", 1), ("b", "y", 2)]


@pytest.mark.parametrize("filler", [0, 1500])
@pytest.mark.parametrize(
    ("encoding", "item"),
    [
        *(("utf-8", item) for item in ("Café", "Борщ")),
        *(("cp1252", item) for item in ("Café", "José", "à la carte", "Größe", "£5", "l’été")),
        *(("cp1251", item) for item in ("Борщ со сметаной", "Чай")),
    ],
)
def test_the_encoding_is_judged_wherever_the_letters_are(read, filler, encoding, item):
    content = "user,item,rating,note\n" + f"a,x,1,{'so good ' * 100}\n" * filler + f"b,{item},2,\n"
    assert read(content.encode(encoding)).ratings[-1] == ("b", item, 2)


@pytest.mark.parametrize(("encoding", "item"), [("cp1251", "ЧАЙ ЗЕЛЕНЫЙ"), ("cp1251", "Київ")])
def test_too_few_letters_to_judge_need_the_encoding(read, refusal, encoding, item):
    content = f"user,item,rating\na,{item},1\n".encode(encoding)
    assert "`encoding`" in refusal(content)
    assert read(content, encoding=encoding).ratings == [("a", item, 1)]


@pytest.mark.parametrize(
    "notes",
    [
        pl.lit("x" * 1000),
        pl.lit("x" * 1000, pl.Categorical),
        pl.concat_list(pl.lit("x" * 1000)),
        pl.struct(text=pl.lit("x" * 1000)),
    ],
    ids=["text", "dictionary", "list", "struct"],
)
def test_parquet_blocks_are_bounded_in_bytes(monkeypatch, notes):
    monkeypatch.setattr(formats, "PARQUET_BLOCK_BYTES", 100_000)
    content = parquet(pl.DataFrame({"user": range(1500)}).with_columns(notes=notes))
    with formats.open_table(io.BytesIO(content), ReadOptions()) as table:
        blocks = list(table.blocks)
    assert max(map(len, blocks)) <= 100
    rows = pl.concat(blocks).select("line", pl.col("cells").list.first()).rows()
    assert rows == [(number + 1, str(number)) for number in range(1500)]


def test_a_stray_byte_does_not_garble_the_utf_8_before_it(refusal):
    content = "user,item,rating\n" + "".join(f"a,Café{number},1\n" for number in range(150))
    assert "is not utf-8 throughout" in refusal(content.encode() + b"b,th\xe9,2\n")
