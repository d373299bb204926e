"""Small parts for laying a widget out."""

from __future__ import annotations

from magicgui.widgets import Container, Label, Widget
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy, QToolButton, QWidget


def packed(*widgets: Widget, across: bool = False, labels: bool = False) -> Container:
    """A column or a row with no room to spare."""
    box: Container[Widget] = Container(layout="horizontal" if across else "vertical", labels=labels)
    box.extend(widgets)  # which aligns the labels, as the constructor does not
    box.margins = (0, 0, 0, 0)
    box.native.layout().setSpacing(4)
    return box


def text_label(text: str = "") -> Label:
    """A label that wraps, can be copied, and never reads users' text as HTML."""
    label = Label(value=text)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setWordWrap(True)
    # A long file name must not widen the dock.
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    policy.setHeightForWidth(True)
    label.native.setSizePolicy(policy)
    return label


def scrolling(widget: Widget, least_height: int) -> QScrollArea:
    """It takes its share of the height that the dock has left."""
    area = QScrollArea()
    area.setWidget(widget.native)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setMinimumHeight(least_height)
    area.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
    return area


class Fold(QToolButton):
    """Shows and hides some options, in an area that is no taller than they are."""

    def __init__(self, options: Container) -> None:
        super().__init__()
        self.area = scrolling(options, least_height=90)
        options.native.installEventFilter(self)
        self.setText("More options")
        self.setCheckable(True)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setStyleSheet("QToolButton { background: transparent; border: none; }")
        self.toggled.connect(self._on_toggled)
        self._on_toggled(False)

    def _on_toggled(self, unfolded: bool) -> None:
        self.setArrowType(Qt.ArrowType.DownArrow if unfolded else Qt.ArrowType.RightArrow)
        self.area.setVisible(unfolded)

    def eventFilter(self, options: QObject | None, event: QEvent | None) -> bool:
        if isinstance(options, QWidget) and event and event.type() == QEvent.Type.LayoutRequest:
            self.area.setMaximumHeight(options.sizeHint().height() + 2 * self.area.frameWidth())
        return False
