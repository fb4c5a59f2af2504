"""Reads and rewrites the table of prices in a back end's conv_prices.hpp."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

START = "conv_prices = {"
# The order of the three numbers in a price that depends on the computed operand.
PASSES = ("output", "input", "weight")
TOKEN = re.compile(r"\.(?P<name>[a-z]\w*) =|(?P<number>\d[\d'.]*(?:e[-+]?\d+)?)|(?P<brace>[{}])")


@dataclass(frozen=True)
class Price:
    name: str
    value: float
    # Where the number stands in the file.
    span: tuple[int, int]


def read_prices(source: str) -> list[Price]:
    """The prices in the order of the C++ struct, with names such as `direct.call.output` or `tiles.pass`."""
    prices: list[Price] = []
    path: list[str] = []
    name = ""
    passes = iter(PASSES)
    for token in TOKEN.finditer(source, source.index(START) + len(START)):
        if token["name"]:
            name = token["name"]
        elif token["number"]:
            value = float(token["number"].replace("'", ""))
            prices.append(Price(".".join([*path, name or next(passes)]), value, token.span()))
            name = ""
        elif token["brace"] == "{":
            path.append(name)
            name, passes = "", iter(PASSES)
        elif path:
            path.pop()
        else:
            break
    return prices


def literal(value: float) -> str:
    """The value to three digits, as C++."""
    value = float(f"{value:.3g}")
    return f"{value:,.0f}".replace(",", "'") if value >= 10_000 else f"{value:g}"


def with_prices(source: str, values: Sequence[float]) -> str:
    """The source with these values in its table. A price that has not changed keeps its spelling."""
    for price, value in reversed(list(zip(read_prices(source), values, strict=True))):
        if value != price.value:
            source = source[: price.span[0]] + literal(value) + source[price.span[1] :]
    return source
