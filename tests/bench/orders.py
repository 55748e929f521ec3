"""What the source topics hold."""

import json
import random
import string
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

# Values repeat, apart from their ids, only after this much. So compression cannot profit from it.
VARIETY_BYTES = 2 << 20


@dataclass(frozen=True)
class Shape:
    """By default as in the races: 256 bytes of JSON, one of 10,000 keys, one header."""

    size: int = 256
    # How many there are to draw from. None gives each message its own, and 0 gives it none.
    keys: int | None = 10_000
    headers: tuple[tuple[str, str], ...] = (("source", "web"),)
    # An order without items fails every attempt.
    items: int = 3
    partitions: int = 8
    compression: str = "none"

    def write(self, path: Path, count: int) -> Path:
        """As JSON Lines."""
        with path.open("w") as file:
            file.writelines(self.lines(count))
        return path

    def lines(self, count: int) -> Iterator[str]:
        draw = random.Random(1)
        values = [self.value(draw) for _ in range(min(count, VARIETY_BYTES // max(self.size, 256)))]
        headers = json.dumps(dict(self.headers))
        for number, value in zip(range(count), cycle(values)):
            index = number if self.keys is None else int(draw.random() * self.keys)
            key = "null" if self.keys == 0 else f'"cust-{index}"'
            yield f'{{"key":{key},"value":{{"id":{10**7 + number}{value},"headers":{headers}}}\n'

    def sample(self) -> str:
        return f'{{"id":{10**7}{self.value(random.Random(1))}'

    def value(self, draw: random.Random) -> str:
        """The text that follows an id of eight digits."""
        room = self.size - len('{"id":10000000')
        if room < 200:
            return f',"":{"7" * (room - 5)}}}'
        items = [
            {"sku": f"S-{draw.randrange(10_000)}", "quantity": draw.randint(1, 5), "cents": cents}
            for cents in draw.choices(range(1, 20_000), k=self.items)
        ]
        order = {"customer": f"c{draw.randrange(10_000)}", "currency": "EUR", "cents": 1250}
        text = json.dumps(order | {"items": items, "note": ""}, separators=(",", ":"))
        note = "".join(draw.choices(string.ascii_lowercase, k=room - len(text)))
        return f',{text[1:-2]}{note}"}}'


USUAL = Shape()
