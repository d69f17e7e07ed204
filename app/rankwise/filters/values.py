"""One value as a condition sees it: its kind, and the number that it is or spells."""

import math
import re
from enum import IntEnum
from typing import Any, NamedTuple

Number = float | int
"""An int only where a float would round it, as it would a long id."""

LARGEST_EXACT_FLOAT = 2**53
MAX_DIGITS = 100

_FLAGS = {"true": 1.0, "false": 0.0}
_WHOLE = re.compile(r"[+-]?[0-9]+")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_ZERO_PADDED = re.compile(r"\s*0[0-9]+\s*")
# ISO 4217, less the codes that are English words too, such as TOP.
_CURRENCY_CODES = """
AED AFN AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF
CLP CNY COP CRC CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL HTG
HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL
MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR
RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TRY TTD TWD TZS UAH
UGX USD UYU UZS VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW
"""
_CURRENCY = rf"[A-Z]{{0,2}}\$|[£¥￥฿\u20a0-\u20c0]|kr\.?|zł|Kč|{'|'.join(_CURRENCY_CODES.split())}"
_PRICE = re.compile(
    rf"(?P<sign>-?)(?P<before>{_CURRENCY})?\s?(?P<amount>-?[0-9][0-9.,'’\s]*?)\s?(?P<after>{_CURRENCY})?"
)
_MAY_BE_PRICE = re.compile(r"[^0-9]{0,5}[0-9][0-9.,'’\s]{0,30}[^0-9]{0,4}")
_WITH_POINT = re.compile(r"-?([0-9]+|[1-9][0-9]{0,2}([,'’\s][0-9]{2,3})*[,'’\s][0-9]{3})(\.[0-9]+)?")
_WITH_COMMA = re.compile(r"-?([0-9]+|[1-9][0-9]{0,2}([.\s][0-9]{3})+)(,[0-9]{1,2})?")
_ONE_MARK = re.compile(r"-?[1-9][0-9]{0,2}(?P<mark>[.,])[0-9]{3}")


class Kind(IntEnum):
    """What decides how a value compares."""

    NULL = 0
    NESTED = 1
    """A list or an object."""
    NUMBER = 2
    """A number or a flag."""
    NUMERAL = 3
    """Text that spells a number, a price or a flag."""
    PADDED = 4
    """Digits with a leading zero, which may be a number (month `05`) or a code (`007`)."""
    TEXT = 5
    """Any other text."""
    QUOTED_NUMERAL = 6
    QUOTED_TEXT = 7
    """These two are written in the condition itself."""


class Scalar(NamedTuple):
    """A value, with the number that it is or spells and the text that it is, if any."""

    kind: Kind
    number: Number | None = None
    text: str | None = None

    @property
    def meaning(self) -> Number | str | None:
        """What any value that equals this one has in common with it."""
        return self.text if self.number is None else self.number

    @property
    def group(self) -> Number | str | None:
        """What the values that count toward one quota have in common."""
        return self.text if self.kind == Kind.PADDED else self.meaning


NULL = Scalar(Kind.NULL)


def scalar(value: Any) -> Scalar:
    """A stored value, as JSON gave it."""
    if value is None:
        return NULL
    if isinstance(value, int | float):
        return Scalar(Kind.NUMBER, exact(value))
    if not isinstance(value, str):
        return Scalar(Kind.NESTED)
    number = spelled_number(value)
    if number is None:
        return Scalar(Kind.TEXT, None, value)
    return Scalar(Kind.PADDED if _ZERO_PADDED.fullmatch(value) else Kind.NUMERAL, number, value)


def quoted(text: str) -> Scalar:
    """A value that a condition has in single quotes."""
    number = spelled_number(text)
    return Scalar(Kind.QUOTED_TEXT if number is None else Kind.QUOTED_NUMERAL, number, text)


def members(value: Any) -> set[Scalar]:
    """The plain values in a list. Anything else is a list of one."""
    listed = value if isinstance(value, list | tuple) else [value]
    return {member for member in map(scalar, listed) if member.meaning is not None}


def exact(number: Number) -> Number:
    """A float, unless that would round a whole number."""
    is_long = isinstance(number, int) and LARGEST_EXACT_FLOAT <= abs(number) < 10**MAX_DIGITS
    return number if is_long else float(number)


def spelled_number(text: str) -> Number | None:
    """The number that text such as `9.50`, `TRUE` or `16.00 EUR` spells, or None."""
    text = text.strip()
    if len(text) > MAX_DIGITS:
        return None
    if _WHOLE.fullmatch(text):
        return exact(int(text))
    if _DECIMAL.fullmatch(text):
        number = float(text)
        return number if math.isfinite(number) else None
    if _MAY_BE_PRICE.fullmatch(text):
        return _price(text)
    return _FLAGS.get(text.lower())


def _price(text: str) -> float | None:
    """An amount as shops write it, with or without a currency. None if it could be read in two ways."""
    price = _PRICE.fullmatch(text)
    if not price:
        return None
    amount = price["sign"] + price["amount"]
    # `$1,299` is over a thousand, but `1,299` and `1.299 €` may also be just over one.
    doubtful = _ONE_MARK.fullmatch(amount)
    if doubtful and (doubtful["mark"] == "." or not (price["before"] or price["after"])):
        return None
    if _WITH_POINT.fullmatch(amount):
        return float(re.sub(r"[,'’\s]", "", amount))
    if _WITH_COMMA.fullmatch(amount):
        return float(re.sub(r"[.\s]", "", amount).replace(",", "."))
    return None
