"""The judging rule: total = D + E - penalty + bonus."""

# Books cut each part to three decimals, so a true sum can be out by a thousandth.
TOLERANCE = 0.0015


def adds_up(d: float, e: float, penalty: float | None, bonus: float | None, total: float) -> bool:
    return abs(d + e - (penalty or 0) + (bonus or 0) - total) <= TOLERANCE
