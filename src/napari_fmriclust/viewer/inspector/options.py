"""Further runs, confounds and cleaning: the choices that all the widgets share."""

from __future__ import annotations

from ...settings import Cleaning
from ..controls.form import Form
from ..controls.parts import packed, text_label
from ..controls.pickers import RunPicker, SharedBoxes, named_layers, narrow_box
from ..layers.origin import is_mask
from .controller import Controller
from .section import Section


class OptionsTab(Section):
    def __init__(self, controller: Controller, runs: RunPicker) -> None:
        super().__init__(controller)
        self.choices, self.form = controller.choices, Form(Cleaning)
        self.mask = narrow_box(
            "Mask",
            "Within which an atlas is fitted.",
            lambda: [("automatic", None), *named_layers(controller.viewer.layers, is_mask)],
        )
        self._mask_link = SharedBoxes(self.choices, {"mask": self.mask})
        self.append(packed(runs.more, runs.confounds, self.mask, labels=True))
        self.append(text_label("This cleaning is for atlases: a result keeps its own."))
        self.append(packed(*self.form.widgets.values(), labels=True))
        self.native.layout().addStretch()
        for widget in self.form.widgets.values():
            widget.changed.connect(self._on_form)
        self.choices.changed.connect(self._on_choices)
        self._on_choices()

    def _on_form(self) -> None:
        self.choices.set(cleaning=self.form.values())

    def _on_choices(self) -> None:
        self.form.show(self.choices.cleaning)
