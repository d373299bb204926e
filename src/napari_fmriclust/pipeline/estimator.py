"""The pipeline as a scikit-learn estimator, with the interface of nilearn's `Parcellations`."""

from __future__ import annotations

import glob
import os
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError, warn_of
from ..geometry.grid import Grid
from ..geometry.matching import Placed, require_match
from ..io.image import BrainImage
from ..io.outputs import as_image
from ..io.reading import open_image
from ..preprocess.stage import may_be_raw
from ..signals.regression.timing import find_timing
from .clustering import cluster
from .group import cluster_group
from .request import Request, listed

_CLEANING = ("smoothing_fwhm", "detrend", "low_pass", "high_pass", "t_r")
_FRAMES_AT_ONCE = 32


class Parcellations(TransformerMixin, BaseEstimator):
    """Learn a parcellation from one person's run or several people's, as nilearn's class does.

    Parameters
    ----------
    method : {"modularity", "dmon", "consensus"}
    n_parcels : int or "auto"
    random_state : int, RandomState or None
    mask : path, image or nilearn masker, optional
        Without one, as for `cluster`.
    smoothing_fwhm, detrend, low_pass, high_pass, t_r : optional
        For both `fit` and `transform`. Where one is None, `fit` does as `cluster` does, and
        `transform` leaves the signals as they are.
    standardize, standardize_confounds
        For `transform`, as in `nilearn.signal.clean`.
    target_affine, target_shape : optional
        The grid to which volumes are resampled before `fit`.
    mask_strategy, mask_args : optional
        Given either and no mask, nilearn computes the mask.
    scaling, n_iter, memory, memory_level, n_jobs
        Accepted, so that a script for nilearn runs. They change nothing.
    verbose : int
        Above 0, show a bar.
    contiguous : bool
        Make each parcel one piece, as nilearn's "ward" and "rena" do.
    options : dict, optional
        Any other argument of `cluster`, such as `surface` or `global_signal`.

    Attributes
    ----------
    labels_img_, mask_img_ : image
        The labels, from 1, and where there are any.
    n_elements_ : int
        The number of parcels.
    parcellation_ : Parcellation
        The map with its record, to `save` or `inspect`.

    Examples
    --------
    >>> model = Parcellations("modularity", n_parcels=17).fit(runs)  # doctest: +SKIP
    >>> signals = model.transform(runs)  # doctest: +SKIP
    """

    def __init__(
        self,
        method: str = "modularity",
        n_parcels: int | str = 50,
        random_state: Any = 0,
        mask: Any = None,
        smoothing_fwhm: float | None = None,
        standardize: bool | str | None = False,
        standardize_confounds: bool = True,
        detrend: bool | None = None,
        low_pass: float | None = None,
        high_pass: float | None = None,
        t_r: float | None = None,
        target_affine: Any = None,
        target_shape: Any = None,
        mask_strategy: str | None = None,
        mask_args: dict[str, Any] | None = None,
        scaling: bool = False,
        n_iter: int = 10,
        memory: Any = None,
        memory_level: int = 0,
        n_jobs: int = 1,
        verbose: int = 0,
        *,
        contiguous: bool = False,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.method, self.n_parcels, self.random_state = method, n_parcels, random_state
        self.mask, self.mask_strategy, self.mask_args = mask, mask_strategy, mask_args
        self.smoothing_fwhm, self.detrend, self.t_r = smoothing_fwhm, detrend, t_r
        self.standardize, self.standardize_confounds = standardize, standardize_confounds
        self.low_pass, self.high_pass = low_pass, high_pass
        self.target_affine, self.target_shape = target_affine, target_shape
        self.scaling, self.n_iter, self.n_jobs, self.verbose = scaling, n_iter, n_jobs, verbose
        self.memory, self.memory_level = memory, memory_level
        self.contiguous, self.options = contiguous, options

    def fit(self, imgs: Any, y: Any = None, confounds: Any = None) -> Self:
        """Learn the parcels. A list has an entry for each person, and gives their group's map."""
        people, tables = _paired(imgs, confounds)
        if self.target_affine is not None or self.target_shape is not None:
            from nilearn.image import resample_img

            grid = {"target_affine": self.target_affine, "target_shape": self.target_shape}
            people = [resample_img(run, **grid) for run in people]
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        arguments = {
            "mask": self._mask(people),
            "n_clusters": self.n_parcels,
            "seed": int(seed),
            "contiguous": self.contiguous,
            "progress": bool(self.verbose),
            **self._cleaning(),
            **(self.options or {}),
        }
        if len(people) == 1:
            found = cluster(people[0], self.method, confounds=tables[0], **arguments)
        else:
            given = None if confounds is None else tables
            found = cluster_group(
                people, self.method, confounds=given, individual=False, **arguments
            ).map
        self.parcellation_, self.labels_img_ = found, found.labels_img
        self.mask_img_ = as_image((found.values > 0).astype(np.uint8), found.geometry)
        self.n_elements_ = len(found.numbers)
        return self

    def transform(self, imgs: Any, confounds: Any = None) -> np.ndarray | list[np.ndarray]:
        """Frames x parcels: each one's mean signal in every frame. Several runs give a list."""
        check_is_fitted(self)
        signals = [self._signals(*pair) for pair in zip(*_paired(imgs, confounds), strict=True)]
        return signals if signals[1:] else signals[0]

    def fit_transform(self, imgs: Any, y: Any = None, confounds: Any = None) -> Any:
        """`fit`, and then `transform` of the same runs and confounds."""
        runs = _paired(imgs, confounds)[0]
        return self.fit(runs, confounds=confounds).transform(runs, confounds)

    def inverse_transform(self, signals: Any) -> Any:
        """An image in which each parcel has its signal. Several arrays give a list."""
        check_is_fitted(self)
        several = isinstance(signals, list | tuple) and np.ndim(signals[0]) > 0
        images = [self._image(np.asarray(each)) for each in (signals if several else [signals])]
        return images if images[1:] else images[0]

    @property
    def masker_(self) -> Any:
        """nilearn's masker of `mask_img_`."""
        from nilearn.maskers import NiftiMasker, SurfaceMasker

        is_volume = isinstance(self.parcellation_.geometry, Grid)
        return (NiftiMasker if is_volume else SurfaceMasker)(self.mask_img_).fit()

    def _cleaning(self) -> dict[str, Any]:
        """As in nilearn, what a masker sets comes first."""
        cleaning = {name: value for name in _CLEANING if (value := getattr(self, name)) is not None}
        if isinstance(self.mask, BaseEstimator):
            # A masker's detrend is False unless it is set.
            cleaning |= {
                name: value for name in _CLEANING if (value := getattr(self.mask, name, None))
            }
        return cleaning

    def _mask(self, people: list[Any]) -> Any:
        masker = self.mask
        if masker is None and (self.mask_strategy or self.mask_args):
            from nilearn.maskers import MultiNiftiMasker

            strategy = self.mask_strategy or "epi"
            masker = MultiNiftiMasker(mask_strategy=strategy, mask_args=self.mask_args)
        if not isinstance(masker, BaseEstimator):
            return masker
        known = getattr(masker, "mask_img_", masker.mask_img)
        return clone(masker).fit(people).mask_img_ if known is None else known

    def _signals(self, source: Any, confounds: Any) -> np.ndarray:
        from nilearn.signal import clean

        found, cleaning = self.parcellation_, self._cleaning()
        run = open_image(source, (self.options or {}).get("surface"))
        if run.n_frames > 1 and may_be_raw(run):  # realigned and registered, as for the fit
            run = Request(bold=run, same_space=True).inspecting(found).runs[0]
        require_match(found.as_placed, Placed(run.name, run.geometry), vouched=True)
        labels = found.geometry.resample(found.values, run.geometry)
        means = _means(run, labels, found.numbers, cleaning.pop("smoothing_fwhm", 0))
        if cleaning.get("low_pass") or cleaning.get("high_pass"):
            cleaning.setdefault("t_r", find_timing(run).t_r)
        standardize = "zscore_sample" if self.standardize is True else self.standardize or None
        return clean(
            means,
            confounds=confounds,
            standardize=standardize,
            standardize_confounds=self.standardize_confounds,
            **{"detrend": False, "t_r": None, **cleaning},
        )

    def _image(self, signals: np.ndarray) -> Any:
        found = self.parcellation_
        if signals.ndim not in (1, 2) or signals.shape[-1] != self.n_elements_:
            raise InputError(
                f"Signals must be frames x {self.n_elements_} parcels, and not {signals.shape}."
            )
        signals = signals if signals.dtype == np.float64 else signals.astype(np.float32)
        columns = np.searchsorted([0, *found.numbers], found.values)
        return as_image(np.insert(signals, 0, 0, axis=-1).take(columns, axis=-1), found.geometry)


def _paired(imgs: Any, confounds: Any) -> tuple[list[Any], list[Any]]:
    """The images as a list, and the confounds of each."""
    if isinstance(imgs, str) and glob.has_magic(imgs) and not os.path.lexists(imgs):
        imgs = sorted(glob.glob(imgs))  # noqa: PTH207, as the pattern may be absolute
    runs = list(imgs) if hasattr(imgs, "__iter__") and not isinstance(imgs, str) else [imgs]
    if not runs:
        raise InputError("Give at least one run.")
    tables = [None] * len(runs) if confounds is None else listed(confounds)
    if len(tables) != len(runs):
        raise InputError(f"There are {len(runs)} runs and {len(tables)} tables of confounds.")
    return runs, tables


def _means(run: BrainImage, labels: np.ndarray, numbers: list[int], fwhm: float) -> np.ndarray:
    items = np.flatnonzero(labels)
    rows = np.searchsorted(numbers, labels[items])
    sizes = np.bincount(rows, minlength=len(numbers))
    if not sizes.any():
        raise InputError(f"No parcel lies within {run.name}.")
    if not sizes.all():
        warn_of([f"{(sizes == 0).sum()} parcels lie outside {run.name}, and have a signal of 0."])
    averaging = sparse.csr_array((1 / sizes[rows], (rows, items)), (len(numbers), len(labels)))
    domain = run.geometry.select((labels > 0) | bool(fwhm))  # smoothing draws on all the items
    read = np.flatnonzero(domain.mask)
    averaging, frames, means = averaging[:, read], run.frames(read), []
    # A frame's array may be reused for the next.
    while block := [frame.astype(np.float32) for frame in islice(frames, _FRAMES_AT_ONCE)]:
        values = np.nan_to_num(np.column_stack(block), posinf=0, neginf=0)
        means.append(averaging @ domain.smooth(values, fwhm))
    return np.hstack(means).T
