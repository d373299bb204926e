"""The one callback through which a job reports progress and is cancelled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with a stage's name and the fraction of it that is done. May raise `Cancelled`.
Progress = Callable[[str, float], None]


def silent(stage: str, fraction: float) -> None:
    """Report nothing."""


def renamed(progress: Progress, stage: str) -> Progress:
    return lambda _stage, fraction: progress(stage, fraction)


def as_step(progress: Progress, stage: str, index: int, count: int) -> Progress:
    """Report a whole sub-job as step `index` of the `count` steps of one stage."""
    return lambda _stage, _fraction: progress(stage, index / count)


@contextmanager
def reporting(progress: Progress | bool) -> Iterator[Progress]:
    """A callback as it is; for True, a bar in a terminal or notebook; for False, nothing."""
    if progress is not True:
        yield progress or silent
        return
    from tqdm.auto import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, bar_format=layout, leave=False, disable=None, miniters=0) as bar:

        def show(stage: str, fraction: float) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update(fraction - bar.n)

        yield show
