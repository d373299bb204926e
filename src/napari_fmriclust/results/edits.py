"""What was done to a map after it was made, as its record lists it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Edit(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Literal["merge", "split", "discard", "paint"]
    labels: tuple[int, ...] = ()  # the clusters that were chosen
    into: tuple[int, ...] = ()  # those that their items went to; none if they were left out
    method: str | None = None  # of a split

    def __str__(self) -> str:
        chosen, into = _clusters(self.labels), _clusters(self.into)
        if self.kind == "merge":
            return f"{chosen} were merged into {into}"
        if self.kind == "split":
            return f"{chosen} was split by {self.method} into {into}"
        if self.kind == "paint":
            return "labels were changed by hand"
        verb = "were" if len(self.labels) > 1 else "was"
        if self.into:
            return f"{chosen} {verb} shared out among {into} by best correlation"
        return f"{chosen} {verb} discarded"


def edits_sentence(edits: Sequence[Edit]) -> str:
    """For the methods paragraph of a map that was edited, in ways that may not be known."""
    if not edits:
        return "The labels were edited afterwards."
    return f"The map was then edited: {'; '.join(map(str, edits))}."


def _clusters(labels: Sequence[int]) -> str:
    if len(labels) < 2:
        return f"cluster {''.join(map(str, labels))}"
    return f"clusters {', '.join(map(str, labels[:-1]))} and {labels[-1]}"
