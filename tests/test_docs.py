import json
import re
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest
import xlsxwriter

from rankwise.dataset_settings import DatasetSettings
from rankwise.settings import Settings
from tests.forks import Forks

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Each answer on a line of its own, and a stop at the first that is an error.
PRELUDE = 'set -e; curl() { command curl --silent --show-error --fail-with-body --noproxy "*" "$@"; echo; }\n'


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def curl_blocks(page):
    return "".join(block for block in blocks(page, "sh") if "curl" in block)


def readme_block(dataset):
    (block,) = (block for block in blocks("README.md", "sh") if f"datasets/{dataset}\n" in block)
    return block


def fields(text):
    return set(re.findall(r'"(\w+)":', text))


def fields_shown(page):
    """The names in the answers that a page shows, each of which must be JSON."""
    return fields(json.dumps([json.loads(block) for block in blocks(page, "json")]))


def answers(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address of a real server. Each test keeps to datasets of its own."""
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    folder = tmp_path_factory.mktemp("server")
    with closing(Forks(f"sqlite:///{folder}/rankwise.db", folder)) as processes:
        yield str(processes.serve()[1].http.base_url).rstrip("/")


@pytest.fixture
def run(server, tmp_path):
    """Runs a page's commands in the test's folder, and returns what they print."""

    def run(commands):
        script = PRELUDE + commands.replace("http://127.0.0.1:8000", server)
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(["bash", "-c", script], **options)
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr
        return done.stdout

    return run


def test_the_commands_of_the_readme_and_the_api_page_work(run):
    *_, personal, page = answers(run(readme_block("teas")))
    listed = [[item["item"] for item in each["items"]] for each in (personal, *page["rows"])]
    assert listed == [["teapot", "honey"], ["teapot"], ["honey"], ["tea"]]

    lunch = readme_block("lunch")
    answered = re.findall(r'"user":"E","item":"(\w+)","title":null,"rating":([\d.]+)', run(lunch))
    promised = re.findall(r"(Korean|Hamburger) (\d\.\d+)", lunch)
    assert len(promised) == 4
    assert sorted((food, f"{float(rating):.3f}") for food, rating in answered) == sorted(promised)
    tasks = curl_blocks("docs/api.md")
    assert fields_shown("docs/api.md") <= fields(run(lunch.splitlines()[0] + "\n" + tasks))


@pytest.mark.parametrize("page", ["events", "guests", "importing", "pages", "rules", "scenarios"])
def test_the_commands_of_a_page_give_the_fields_that_it_shows(run, page):
    dataset = "teas" if page == "guests" else "lunch"
    start = readme_block(dataset).replace(f"datasets/{dataset}", f"datasets/{dataset}-{page}")
    commands = curl_blocks(f"docs/{page}.md")
    # With dates that have grown old, the example of retention would be refused.
    commands = commands.replace("2026-05", f"{datetime.now(UTC) - timedelta(days=40):%Y-%m}")
    assert fields_shown(f"docs/{page}.md") <= fields(run(start + commands))


def write_orders(folder):
    """An invented export in the columns of Online Retail, with guests, returns and postage."""
    random = Random(0)
    codes = ["22423", "23498", "POST", *map(str, range(30000, 30037))]
    prices = {code: (1.25, 4.95)[index % 2] for index, code in enumerate(codes)}
    header = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country"
    rows = [header.split(",")]
    for order in range(70):
        customer = 12340 + order % 30 if order % 9 else None
        date = datetime(2011, 9, 1) + timedelta(days=order)
        quantity = -1 if order % 20 == 19 else 2
        rows += [
            [500000 + order, code, f"GIFT, NO. {code}", quantity, date, prices[code], customer, "France"]
            for code in random.sample(codes, 4)
        ]
    with xlsxwriter.Workbook(folder / "Online Retail.xlsx", {"default_date_format": "m/d/yy h:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)


def write_films(folder):
    """Invented ratings and titles in the columns of MovieLens 100K. Even films are science fiction."""
    random, films = Random(0), range(1, 73)
    pairs = [(user, film) for user in range(180, 220) for film in random.sample(films, 15)]
    random.shuffle(pairs)
    ratings = [
        f"{user}\t{film}\t{random.randint(1, 3) + 2 * ((user + film) % 2)}\t{880_000_000 + 60 * minute}\n"
        for minute, (user, film) in enumerate(pairs)
    ]
    (folder / "u.data").write_text("".join(ratings))
    with (folder / "u.item").open("w") as titles:
        for film in films:
            genres = "|".join(str(int(genre == (15, 8)[film % 2])) for genre in range(19))
            titles.write(f"{film}|Film {film} (1995)|01-Jan-1995||http://example.com/{film}|{genres}\n")


def test_the_shop_walkthrough_leads_to_a_page_a_concluded_test_and_an_undone_import(run, tmp_path):
    write_orders(tmp_path)
    output = run("".join(blocks("docs/shop.md", "sh")))
    assert fields_shown("docs/shop.md") <= fields(output)
    *_, personal, filtered, _, page, _, _, stats, concluded = answers(output)
    shown, because, _, _ = page["rows"]
    assert because["source"]
    assert personal["basis"] == "model"
    assert [item["metadata"] for item in filtered["items"]] == [{"UnitPrice": "1.25"}] * 3
    assert [item["metadata"] for item in shown["items"]] == [{"UnitPrice": "1.25"}] * 3
    assert '"item":"POST"' not in output
    counts = [(variant["lists"], variant["clicks"], variant["revenue"]) for variant in stats["variants"]]
    assert counts == [(1, 1, 2.9), (0, 0, 0)]
    assert concluded["variants"] == {}

    # The person on call mends a file that has countries for products.
    shop = "D=http://127.0.0.1:8000/v1/datasets/shop\n"
    (bad,) = answers(run(shop + 'curl "$D/import?item_column=Country" --data-binary "@Online Retail.xlsx"'))
    chosen = f"IMPORT={bad['id']} VERSION={personal['model_version']}\n"
    steps = curl_blocks("docs/troubleshooting.md")
    *_, pinned, undone, fit, after = answers(run(chosen + steps + "curl $D"))
    assert pinned["pinned"]
    assert undone["removed"] == bad["added"] > 0
    assert (after["pinned"], after["model_version"]) == (False, fit["model_version"])


def test_the_film_walkthrough_leads_to_personal_lists_and_a_chosen_rank(run, tmp_path):
    write_films(tmp_path)
    output = run("".join(blocks("docs/film-site.md", "sh")))
    assert fields_shown("docs/film-site.md") <= fields(output)
    explained, of_genre, stranger, newcomer, related = (each for each in answers(output) if "basis" in each)
    assert explained["items"][0]["because"]
    assert [int(item["item"]) % 2 for item in of_genre["items"]] == [0, 0]
    assert stranger["basis"] == "popular"
    assert newcomer["basis"] in ("fold_in", "model")  # a fit may already have seen the new ratings
    assert [item["title"][:4] for item in related["items"]] == ["Film"] * 2
    # These pages go on from the film site.
    for page in ("methods/model", "methods/lists", "fake-raters", "precision"):
        output = run("D=http://127.0.0.1:8000/v1/datasets/films\n" + curl_blocks(f"docs/{page}.md"))
        assert fields_shown(f"docs/{page}.md") <= fields(output)
    assert answers(output)[-1]["rank"] == 16


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("deployment.md", {f"RANKWISE_{name.upper()}" for name in Settings.model_fields}),
        ("api.md", set(DatasetSettings.model_fields)),
    ],
)
def test_the_settings_documented_are_those_there_are(page, names):
    section = (ROOT / "docs" / page).read_text().partition("\n## Settings")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_to_headings_find_them(page):
    def anchors(path):
        headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    links = re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text())
    assert [link for link in links if link[1] not in anchors(page.parent / (link[0] or page.name))] == []
