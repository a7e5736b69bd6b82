"""What a benchmark reports."""

from typing import NamedTuple


class Figure(NamedTuple):
    measure: str
    value: float
    unit: str
    # The value over that of what it is compared with, which was measured in the same run.
    ratio: float | None = None
    compared_with: str | None = None

    def __str__(self) -> str:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        ratio = f"{self.ratio:.3g} times {self.compared_with}" if self.ratio is not None else ""
        return f"{self.measure:<52} {f'{value} {self.unit}':<28} {ratio}".rstrip()
