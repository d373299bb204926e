"""Is it real? Reliability, probabilities and confidence."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from ...analysis.confidence import confidence_map
from ...analysis.quality import assess
from ...errors import InputError
from ...progress import Progress
from ..controls.parts import text_label
from ..layers.making import overlay_layers
from ..layers.origin import Placement
from .controller import Controller
from .inspected import InspectedMap
from .model import Update
from .section import Section


class QualityTab(Section):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.row(
            self.button(
                "Test reliability",
                "Score the map as it stands, beside what noise and geometry alone would give.",
                lambda: controller.act(_assess),
            ),
            self.button(
                "Probability layer",
                "The chance that each place keeps its label in another run or, with clusters "
                "chosen in the table, that it belongs to them.",
                lambda: controller.act(partial(_probabilities, self.model.selection.labels)),
            ),
            self.button(
                "Confidence layer",
                "For any map: the chance, at each place, that its cluster fits this run best.",
                lambda: controller.act(_confidence),
            ),
        )
        self.figures = text_label()
        self.append(self.figures)
        self.native.layout().addStretch()

    def refresh(self) -> None:
        quality = self.model.inspected and self.model.inspected.quality
        self.figures.value = str(quality or "")


def _assess(inspected: InspectedMap, progress: Progress) -> Update:
    quality = inspected.quality or assess(inspected.measured, progress)
    return Update(replace(inspected, quality=quality), quality.headline)


def _confidence(inspected: InspectedMap, progress: Progress) -> Update:
    chances = confidence_map(inspected.measured, progress)
    message = "Yellow surely fits its own cluster best, and blue is a toss-up."
    return _shown(inspected, chances, inspected.run_placement, "confidence", message)


def _probabilities(chosen: Collection[int], inspected: InspectedMap, _: Progress) -> Update:
    found = inspected.parcellation
    if (maps := found.probability_maps) is None:
        raise InputError(
            f"{found.title} has no probabilities, as it was made elsewhere, or a cluster was split "
            "or shared out since; Confidence layer serves any map."
        )
    if chosen:
        chances = np.sum(list(map(maps.of, chosen)), axis=0).clip(max=1)
        names = " or ".join(map(found.name_of, chosen))
        message = f"Yellow surely belongs to {names}; in green and blue it overlaps with others."
    else:
        chances = maps.of_own(found.values)
        message = "Yellow is sure, and in blue clusters overlap. Choose one to see how far it goes."
    return _shown(inspected, chances, inspected.placement, "probability", message)


def _shown(
    inspected: InspectedMap, chances: np.ndarray, placement: Placement, kind: str, message: str
) -> Update:
    name = f"{inspected.parcellation.title.removesuffix('_dseg')}_{kind}"
    layers = overlay_layers(chances, placement, name)
    layers[-1].colorbar.visible = True
    return Update(inspected, message, overlay=layers)
