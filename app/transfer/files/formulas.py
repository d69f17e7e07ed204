"""Keeping text from running as a formula when a CSV file is opened in a spreadsheet."""

import polars as pl

# Text that already looks guarded is guarded again, so that removing one apostrophe is always right.
_FORMULA = r"'*(?:\s*[-=+@－＝＋＠]|[\t\r\n])"


def guard(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^({_FORMULA})", "'${1}")


def unguard(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({_FORMULA})", "${1}")
