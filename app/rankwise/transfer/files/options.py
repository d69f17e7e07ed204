"""What a caller may say about a file. Whatever is left out is read from the file itself."""

import io
import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from rankwise.limits import CONTROL_CHARACTERS, MAX_ID_LENGTH, RESERVED_IDS

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


class FileOptions(BaseModel):
    """How to read any file."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    encoding: str | None = Field(None, description="Text encoding, such as `utf-8` or `cp1252`.")
    delimiter: str | None = Field(
        None, description="What separates cells: one character, `::`, `tab`, `space` or `semicolon`."
    )
    sheet: str | None = Field(None, description="The sheet of a workbook: name or 1-based position.")
    header: bool | None = Field(None, description="Whether the table starts with a row of column names.")
    item_column: str | None = Field(None, description="Column of item ids: name or 1-based position.")
    date_order: Literal["dmy", "mdy"] | None = Field(
        None,
        description="Day first or month first, which settles dates such as `01/02/2024`. "
        "Dates with dots are day first by default.",
    )
    where: str | None = Field(
        None, description="Keep only the rows that meet this condition on the file's own columns."
    )
    literal_ids: bool | None = Field(
        None, description="Take ids such as `NA` or `[1, 2]` as they are, not as a gap or a list."
    )

    def chosen_columns(self) -> dict[Any, str]:
        """The `*_column` options that are set, by what the column holds."""
        return {
            name.removesuffix("_column"): column
            for name, column in self
            if name.endswith("_column") and column is not None
        }

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("must name a text encoding, such as utf-8 or cp1252") from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _usable_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        delimiter = _DELIMITER_NAMES.get(delimiter, delimiter)
        if delimiter != "::" and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError("must be one character other than a quote, or ::, tab or space")
        return delimiter


class ReadOptions(FileOptions):
    """How to read a file of ratings or events."""

    layout: Literal["long", "wide"] | None = Field(
        None, description="`long`: a row per rating. `wide`: a row per user and a column per item."
    )
    user: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_ID_LENGTH,
        description="Whose ratings these are, for one person's export that has no column of users.",
    )
    user_column: str | None = Field(
        None, description="Column of user ids: name or 1-based position; 0 for none."
    )
    rating_column: str | None = Field(
        None, description="Column of ratings or event weights: name or 1-based position; 0 for none."
    )
    timestamp_column: str | None = Field(
        None, description="Column of timestamps: name or 1-based position; 0 for none."
    )
    time_column: str | None = Field(
        None,
        description="Column of times of day, beside one of dates: name or 1-based position; 0 for none. "
        "It also reads `1509`, `15.09`, and two columns as `hour,minute`.",
    )
    type_column: str | None = Field(
        None, description="Column of event types: name or 1-based position; 0 for none."
    )
    session_column: str | None = Field(
        None, description="Column of events' visits or orders: name or 1-based position; 0 for none."
    )
    id_column: str | None = Field(
        None, description="Column of event ids: name or 1-based position; 0 for none."
    )
    price_column: str | None = Field(
        None, description="Column of events' prices, for one unit: name or 1-based position; 0 for none."
    )
    missing_values: list[str] = Field(
        [], description='Codes that mean "not rated", such as 0 or 99, or "no id", such as NA.'
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, which settles numbers such as `1,234`."
    )

    @model_validator(mode="after")
    def _usable_user(self) -> Self:
        if self.user and (self.user in RESERVED_IDS or re.search(CONTROL_CHARACTERS, self.user)):
            raise ValueError("user must be an id: not . or .., and with no control character")
        if self.user and (self.user_column or self.layout == "wide"):
            raise ValueError("user goes with neither user_column nor a wide layout")
        return self


class CatalogueOptions(FileOptions):
    """How to read a catalogue."""

    title_column: str | None = Field(
        None, description="Column of titles: name or 1-based position; 0 for none."
    )
    tags_column: str | None = Field(None, description="Column of tags: name or 1-based position; 0 for none.")
