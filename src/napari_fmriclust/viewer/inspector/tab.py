"""What the inspector's tabs share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from magicgui.widgets import Container, PushButton
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QMessageBox

from ...results.parcellation import Parcellation
from ..showing import add_layers, hide_clutter

if TYPE_CHECKING:
    from .widget import InspectorWidget


class Tab(Container):
    title: str

    def __init__(self, inspector: InspectorWidget) -> None:
        super().__init__(labels=False)
        self.margins = (4, 4, 4, 4)
        self.native.layout().setSpacing(4)
        self.inspector, self.viewer = inspector, inspector.viewer

    def button(self, text: str, tooltip: str, pressed: Any) -> PushButton:
        button = PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(lambda: self.inspector.jobs.attempt(pressed))
        self.inspector.jobs.controls.append(button.native)
        return button

    def row(self, *widgets: Any, labels: bool = False) -> None:
        self.append(Container(widgets=widgets, layout="horizontal", labels=labels))
        self[-1].margins = (0, 0, 0, 0)

    def reset(self) -> None:
        """Forget what was shown of another map."""

    def add(self, layers: list[Layer], *covering: Any) -> None:
        inspector = self.inspector
        inspector.jobs.stagger(add_layers(self.viewer, layers, [inspector.map.value, *covering]))

    def reveal(self, layer: Layer) -> None:
        """Show one of this tab's layers again, in place of the map."""
        if not layer.visible:
            list(hide_clutter(self.viewer, [self.inspector.map.value]))
            layer.visible = True

    def show_result(self, done: tuple[Parcellation, list[Layer]]) -> str:
        self.add(done[1])
        return done[0].summary().splitlines()[0]


def ask(parent: Any, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, "Cluster inspector", question, buttons.Yes | buttons.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box.exec() == buttons.Yes
