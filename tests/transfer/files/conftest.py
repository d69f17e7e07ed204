from dataclasses import dataclass

import polars as pl
import pytest

from rankwise.errors import RankwiseError
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.ratings import open_ratings
from rankwise.transfer.files.report import ReadReport


@dataclass(frozen=True)
class Outcome:
    frame: pl.DataFrame
    report: ReadReport

    @property
    def ratings(self):
        return self.frame.select("user", "item", "rating").rows()

    @property
    def bad_lines(self):
        return [error.line for error in self.report.errors]


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "upload"

    def read(content, *, events=False, scale=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_ratings(path, ReadOptions(**options), events=events, scale=scale) as file:
            return Outcome(pl.concat(file.frames()), file.report())

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(content, **options):
        with pytest.raises(RankwiseError) as caught:
            read(content, **options)
        return f"{caught.value.code}: {caught.value.detail}"

    return refusal
