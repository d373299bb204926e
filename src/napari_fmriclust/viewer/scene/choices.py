"""The run, mask and cleaning that all of a viewer's widgets work with."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from napari.components import LayerList
from napari.layers import Layer
from napari.utils.events import Event
from psygnal import Signal

from ...errors import InputError
from ...io.bids import entities
from ...io.image import BrainImage
from ...pipeline.request import Request
from ...progress import Progress
from ...results.parcellation import Parcellation
from ...results.settings_file import SettingsFile
from ...settings import Cleaning
from ...signals.cache import SeriesCache
from ...signals.inputs import Target
from ..layers.origin import is_anatomy, is_run, origin_of
from ..layers.sources import Source, known_time_axis, source_of

# Shared by all widgets, so that another method reuses the prepared series too.
CACHE = SeriesCache()
# The settings that say something about one run, and not how runs are to be cleaned.
_RUN_FACTS = {
    name: Cleaning.model_fields[name].default for name in ("t_r", "drop_first", "motion_format")
}


@dataclass(frozen=True, kw_only=True)
class Chosen:
    """The choices at one moment, for a worker."""

    runs: list[Source]
    confounds: list[Path]
    anatomy: Source | None
    mask: Source | None
    mask_labels: tuple[int, ...]
    target: Source | Literal["brain"] | None
    cleaning: Mapping[str, Any]
    restored: SettingsFile | None  # with a mask or target only while its own layer is chosen
    vouched: set[Hashable]  # the viewer's own set, of the runs whose space was confirmed

    @property
    def run(self) -> Source:
        return self.runs[0]

    @property
    def same_space(self) -> bool:
        return self.run.layer_id in self.vouched

    @property
    def region(self) -> str:
        """What to call the mask in the name of a map."""
        if self.mask is None:
            return ""
        if not self.mask_labels:
            return self.mask.name
        names, labels = self.mask.label_names, self.mask_labels
        shown = [names.get(label) or f"label {label}" for label in labels[:2]]
        return "+".join([*shown, f"{len(labels) - 2} more"] if labels[2:] else shown)

    def vouch(self) -> None:
        self.vouched.update(run.layer_id for run in self.runs)

    def request(self, options: Mapping[str, Any], progress: Progress) -> Request:
        """The runs and their confounds."""
        return Request(
            bold=[run.run() for run in self.runs],
            confounds=self.confounds or None,
            options=options,
            same_space=self.same_space,
            progress=progress,
            cache=CACHE,
        )

    def clustering_request(self, options: Mapping[str, Any], progress: Progress) -> Request:
        """With the T1, mask and target too, and whatever was restored from a settings file."""
        anatomy, restored = self.anatomy.run() if self.anatomy else None, self.restored
        request = replace(self.request(options, progress), anatomy=anatomy, settings=restored)
        if self.mask is None:
            return request
        target = self.target.image(self.run) if isinstance(self.target, Source) else self.target
        if self.mask_labels:
            given = replace(request, mask=self.mask.parcellation(self.run), target=target)
            return replace(given, mask_labels=self.mask_labels)
        mask = self.mask.image(self.run)
        given = replace(request, mask=mask, target=target)
        if restored is None:
            return given
        # What is as it was restored is left to the library, which knows whose it is.
        if _is_stored(mask, restored.stored_mask()):
            given = replace(given, mask=None)
        elif restored.record.mask_file:
            # Painting on one person's mask does not make it another's.
            replace(request, options={}).clustering()
        return (
            replace(given, target=None) if _is_stored(target, restored.stored_target()) else given
        )


class Choices:
    """Widgets `set` these, and show them again when they have `changed`."""

    changed = Signal()  # also when a layer is added, removed or renamed

    def __init__(self, layers: LayerList) -> None:
        self.layers = layers
        self.run: Layer | None = None
        self.time_axis: int | None = None
        self.joined: tuple[Layer, ...] = ()
        self.confounds: tuple[Path, ...] = ()
        self.anatomy: Layer | None = None
        self.mask: Layer | None = None
        self.mask_labels: tuple[int, ...] = ()
        self.target: Layer | Literal["brain"] | None = None
        self.cleaning: dict[str, Any] = {}
        self.restored: SettingsFile | None = None
        self.restored_mask: Layer | None = None
        self.restored_target: Layer | None = None
        self.restored_confounds = True  # whether to use them
        self._vouched: set[Hashable] = set()
        self._facts: dict[Hashable, dict[str, Any]] = {}  # of the runs that were chosen before
        self._had_a_run = False
        layers.events.inserted.connect(self._on_inserted)
        layers.events.removed.connect(self._keep_to_open_layers)
        layers.events.renamed.connect(self._keep_to_open_layers)
        self._keep_to_open_layers()
        self._choose_anatomy()

    @property
    def runs(self) -> list[Layer]:
        """The chosen run and those joined to it."""
        return [] if self.run is None else [self.run, *self.joined]

    def set(self, **values: object) -> None:
        if "restored" in values or any(getattr(self, name) != at for name, at in values.items()):
            self._assign(values)
            self.changed.emit()

    def choose_runs_of(self, parcellation: Parcellation) -> None:
        """Choose the runs that a map was made from, where they are open."""
        by_name = {}
        # Of two runs of one name, the chosen one stays.
        for layer in [*filter(is_run, self.layers), *self.runs]:
            origin = origin_of(layer)
            by_name[origin.image.name if origin.image else layer.name] = layer
        names = dict.fromkeys(run.name for run in parcellation.record.runs)
        layers = [by_name[name] for name in names if name in by_name]
        if layers and {*layers} != {*self.runs}:
            self.set(run=layers[0], joined=tuple(layers[1:]))

    def snapshot(self) -> Chosen:
        if self.run is None:
            raise InputError(
                "Open a run first, or File > Open Sample > napari-fmriclust > Simulated run "
                "on the MNI template."
            )
        for layer in self.runs:
            if known_time_axis(layer) is None and self.time_axis is None:
                raise InputError(f"Choose {layer.name} as the run, and say which axis is time.")
        runs = [source_of(layer, self.time_axis) for layer in self.runs]
        runs.sort(key=lambda source: _naturally(source.path or source.name))
        restored, axis, target = self.restored, runs[0].time_axis, self.target
        if restored and (self.mask is None or self.mask is not self.restored_mask):
            restored = restored.amended(mask_file=None)
        if restored and (target is None or target is not self.restored_target):
            restored = restored.amended(target=None, target_file=None)
        if restored and not self.restored_confounds:
            restored = restored.amended(confounds_files=[])
        return Chosen(
            runs=runs,
            confounds=sorted(self.confounds, key=_naturally),
            anatomy=None if self.anatomy is None else source_of(self.anatomy),
            mask=None if self.mask is None else source_of(self.mask, axis),
            mask_labels=self.mask_labels,
            target=source_of(target, axis) if isinstance(target, Layer) else target,
            cleaning=dict(self.cleaning),
            restored=restored,
            vouched=self._vouched,
        )

    def _assign(self, values: dict[str, object]) -> None:
        """What was chosen for one run or mask does not pass to the next."""
        before = self.run
        if values.get("run", self.run) is not self.run:
            self.time_axis, self.joined, self.confounds = None, (), ()
            if self.run is not None:
                self._facts[self.run.unique_id] = _facts_in(self.cleaning)
        if values.get("mask", self.mask) is not self.mask:
            self.mask_labels = ()
        for name, value in values.items():
            setattr(self, name, value)
        # A map's settings hold the facts of its own runs. Settings alone are for the run at hand.
        of_a_map = self.restored and self.restored.record.runs
        if "restored" in values and of_a_map:
            self.cleaning = self.cleaning | self._restored_facts()
        elif self.run is not before and (before is not None or of_a_map):
            known = None if self.run is None else self._facts.get(self.run.unique_id)
            self.cleaning = self.cleaning | (known or self._restored_facts())
        if self.run is not before and "anatomy" not in values:
            self._choose_anatomy()
        self._had_a_run |= self.run is not None
        if self.mask is None or self.mask is self.target:
            self.target = None

    def _choose_anatomy(self) -> None:
        """The latest scan that may be the run's T1. Its registration then tells whether it is."""
        run = self.run.name if self.run is not None else ""
        person = entities(run).get("sub")
        scans = [
            layer
            for layer in filter(is_own_anatomy, self.layers)
            if not person or entities(layer.name).get("sub", person) == person
        ]
        self.anatomy = max(scans[::-1], key=lambda scan: "T1" in scan.name.upper(), default=None)

    def _restored_facts(self) -> dict[str, Any]:
        record = self.restored.record if self.restored else None
        if record and self.run is not None and (facts := _facts_in(record.settings)) != _RUN_FACTS:
            with suppress(InputError):
                if record.position_of(source_of(self.run, self.time_axis).run()) is not None:
                    return facts
        return _RUN_FACTS

    def _on_inserted(self, event: Event) -> None:
        """A new run is chosen. It may be another person's, so only a template's mask stays."""
        if is_run(event.value):
            if self._had_a_run and not all(map(self._suits_anyone, (self.mask, self.target))):
                self._assign({"mask": None})
            self._assign({"run": event.value})
        elif is_own_anatomy(event.value):
            self._choose_anatomy()
        self.changed.emit()

    def _suits_anyone(self, mask: Layer | str | None) -> bool:
        """Whether a restored one does is for the library to say."""
        if not isinstance(mask, Layer) or mask in (self.restored_mask, self.restored_target):
            return True
        return origin_of(mask).family not in (None, "native")

    def _keep_to_open_layers(self) -> None:
        runs = list(filter(is_run, self.layers))
        if self.run not in runs:
            self._assign({"run": runs[-1] if runs else None})
        self.joined = tuple(layer for layer in self.joined if layer in runs)
        for name in "anatomy", "mask", "target", "restored_mask", "restored_target":
            if isinstance(layer := getattr(self, name), Layer) and layer not in self.layers:
                self._assign({name: None})
        self.changed.emit()


def is_own_anatomy(layer: Layer) -> bool:
    """A scan that is in no template's space."""
    return is_anatomy(layer) and origin_of(layer).family in (None, "native")


def _facts_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings.get(name, default) for name, default in _RUN_FACTS.items()}


def _is_stored(image: Target, stored: Target) -> bool:
    if isinstance(image, BrainImage) and isinstance(stored, BrainImage):
        return np.array_equal(image.frame(), stored.frame())
    return False


def _naturally(path: object) -> str:
    """A key by which run-2 comes before run-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), str(path).lower())
