import pytest

from rankwise.filters.values import spelled_number

SPELLINGS = {
    16: ["16.00 EUR", "EUR 16", "16€", "$16", "US$ 16.00", "16,00\u00a0€", " 16 ", "16 zł"],
    1299.5: ["$1,299.50", "1.299,50 €", "1 299,50 kr", "CHF 1'299.50", "1,299.50", "R$ 1.299,50"],
    129_900: ["₹1,29,900", "¥129,900"],
    -5: ["-$5", "$-5", "-5 USD"],
    1: ["true", "TRUE"],
    None: [
        "",
        "N/A",
        "nan",
        "1e999",
        "$",
        "1.299 €",
        "1,299",
        "500 GSM",
        "5 kg",
        "$5-$9",
        "2026-05-01",
        "1.2.3",
        "-$-5",
    ],
}


@pytest.mark.parametrize(("number", "texts"), SPELLINGS.items())
def test_the_number_that_text_spells(number, texts):
    assert {text: spelled_number(text) for text in texts} == dict.fromkeys(texts, number)
