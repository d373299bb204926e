"""What the inspector's sections share."""

from __future__ import annotations

from magicgui.widgets import Container, PushButton, Widget

from ..controls.jobs import Action
from ..controls.parts import packed
from .controller import Controller


class Section(Container):
    """Shows what is in the model, and asks the controller for anything else."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(labels=False)
        self.margins = (4, 4, 4, 4)
        self.native.layout().setSpacing(4)
        self.controller, self.model, self.viewer = controller, controller.model, controller.viewer
        self.jobs = controller.jobs
        self.model.changed.connect(self.refresh)

    def refresh(self) -> None:
        """Show the model's map, which may be none."""

    def button(self, text: str, tooltip: str, pressed: Action) -> PushButton:
        """It is disabled while a job runs."""
        button = self.jobs.button(text, tooltip, pressed)
        self.jobs.controls.append(button.native)
        return button

    def row(self, *widgets: Widget, labels: bool = False) -> Container:
        row = packed(*widgets, across=True, labels=labels)
        self.append(row)
        return row
