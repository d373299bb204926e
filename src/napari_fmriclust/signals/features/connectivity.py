"""A region's connectivity with its targets, with no region x targets matrix.

With R the region's series and B the targets' (frames x items, centred across the items), the
profiles B'R have the products R'BB'R. Any F with FF' = BB' gives the same, and one of at most
frames x frames exists. So F stands in for the targets, in halves and resamples too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ...parallel import in_parallel
from ...progress import Progress
from ..series import Series, voxel_blocks

# Two targets would make every correlation between profiles 1 or -1.
_FEWEST_TARGETS = 3


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What any region needs of its targets."""

    targets: np.ndarray  # a flat mask
    products: np.ndarray  # see `sum_products`

    @property
    def n_bytes(self) -> int:
        return self.products.nbytes

    def series_of(self, series: Series, region: np.ndarray, progress: Progress) -> Series:
        """The part of a series in a flat mask, with the targets that lie outside that."""
        inside, noun = series.domain.gather(region), series.geometry.noun
        if not inside.any():
            raise InputError(f"All the {noun} of the region are constant, NaN or infinite.")
        count = np.count_nonzero(self.targets & ~region)
        if count < _FEWEST_TARGETS:
            raise InputError(
                f"The target has {count} {noun} with a signal outside the region, too few for a "
                "profile of connectivity. Choose a smaller region or another target."
            )
        own = series.restricted(inside)
        products = self.products - sum_products(
            own.values, own.domain.gather(self.targets), progress
        )
        total = products[-1, :-1]
        return replace(
            own,
            targets=_factor(products[:-1, :-1] - np.outer(total, total) / count),
            mask_source="the given mask",
            requested_mask=region,
            left_out={"constant, NaN or infinite": int(region.sum() - inside.sum())},
        )


def sum_products(values: np.ndarray, chosen: np.ndarray, progress: Progress) -> np.ndarray:
    """XX' of the chosen columns with a row of ones below, so that its last row holds their sum."""
    blocks = list(voxel_blocks(*values.shape))

    def summed(some: list[slice], step: Progress) -> np.ndarray:
        products = np.zeros((len(values) + 1,) * 2)
        for block in some:
            step("Correlating with the target", 0)
            columns = values[:, block].compress(chosen[block], axis=1)
            columns = np.vstack([columns, np.ones(columns.shape[1], np.float32)])
            products += columns @ columns.T
        return products

    # A fixed number of parts, so that the sum is the same on any number of cores.
    parts = [blocks[::2], blocks[1::2]]
    return np.add(*in_parallel(summed, parts, progress, "Correlating with the target"))


def _factor(products: np.ndarray) -> np.ndarray:
    """F with FF' = `products`, and a column for each of their dimensions above rounding error."""
    from scipy.linalg.lapack import dpstrf

    lower, order, rank, _ = dpstrf(products, tol=1e-6 * products.diagonal().max(), lower=True)
    if rank < 2:
        raise InputError("The target's series are all alike, so they give no profile.")
    return np.tril(lower)[np.argsort(order), :rank].astype(np.float32)
