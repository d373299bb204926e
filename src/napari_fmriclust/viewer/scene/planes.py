"""One plane through the viewer's point, drawn from the layers that it shows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QTransform, QWheelEvent
from qtpy.QtWidgets import QSizePolicy, QWidget

from ..layers.origin import origin_of
from ..layers.volume_placement import VolumePlacement
from .orientation import ENDS
from .picking import Click

_CROSSHAIR_GAP = 5


class SliceImage(NamedTuple):
    image: QImage
    place: QTransform  # from its pixels to millimetres across and up
    opacity: float
    smooth: bool


def volumes_shown(viewer: Viewer) -> list[Image | Labels]:
    """The visible volumes, if the viewer's last three axes are the world's."""
    placements = [origin_of(layer).placement for layer in viewer.layers]
    if not any(isinstance(each, VolumePlacement) and each.anatomical for each in placements):
        return []
    return [layer for layer in viewer.layers if layer.visible and _can_be_cut(layer)]


def _can_be_cut(layer: Layer) -> bool:
    if not isinstance(layer, Image | Labels) or layer.ndim < 3 or layer.multiscale:
        return False
    tilt = layer.affine.linear_matrix @ layer.rotate
    return not getattr(layer, "rgb", False) and np.allclose(tilt, np.diag(np.diag(tilt)))


class Plane(QWidget):
    clicked = Signal(Click)

    def __init__(self, viewer: Viewer, through: int) -> None:
        """`through` is the axis that the plane cuts, counted from the viewer's last."""
        super().__init__()
        self._viewer, self._through = viewer, through
        self._up, self._across = (axis for axis in (-3, -2, -1) if axis != through)
        self._pictures: list[SliceImage] = []
        self._box, self._side_mm, self._oriented = QRectF(), 1.0, True
        self.setMinimumSize(90, 160)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def cut(self, layers: list[Image | Labels]) -> None:
        self._pictures = [picture for picture in map(self._picture, layers) if picture]
        placements = filter(None, (origin_of(layer).placement for layer in layers))
        self._oriented = all(each.geometry.oriented for each in placements)
        if layers:
            corners = np.vstack([layer.extent.world[:, -3:] for layer in layers])
            low, size = corners.min(axis=0) - 2, np.ptp(corners, axis=0) + 4
            self._box = QRectF(low[self._across], low[self._up], size[self._across], size[self._up])
            self._side_mm = size.max()
        self.update()

    def _picture(self, layer: Image | Labels) -> SliceImage | None:
        index = np.rint(layer.world_to_data(self._viewer.dims.point)).astype(int).tolist()
        for axis in self._up, self._across:
            index[axis] = 0
        if not all(0 <= at < length for at, length in zip(index, layer.data.shape, strict=True)):
            return None
        corner = np.array(layer.data_to_world(index))
        step = np.array(layer.data_to_world(np.add(index, 1))) - corner
        corner -= step / 2
        index[self._up] = index[self._across] = slice(None)
        values = np.asarray(layer.data[tuple(index)])
        if isinstance(layer, Image):
            low, high = layer.contrast_limits
            values = np.nan_to_num((values - low) / (high - low)).clip(0, 1) ** layer.gamma
            palette = layer.colormap.map(np.linspace(0, 1, 255))
            colors = (255 * palette).astype(np.uint8)[np.rint(254 * values).astype(np.uint8)]
        else:
            colors = (255 * layer.colormap.map(values)).astype(np.uint8)
        rows, columns = values.shape
        image = QImage(colors.tobytes(), columns, rows, QImage.Format.Format_RGBA8888).copy()
        across, up = self._across, self._up
        place = QTransform(step[across], 0, 0, step[up], corner[across], corner[up])
        return SliceImage(image, place, layer.opacity, bool(abs(step[across]) < 1.5))

    def _to_pixels(self) -> QTransform:
        """At one scale in all three planes."""
        zoom, centre = min(self.width(), self.height()) / self._side_mm, self._box.center()
        middle = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        return middle.scale(zoom, -zoom).translate(-centre.x(), -centre.y())

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            self._paint(painter)

    def _paint(self, painter: QPainter) -> None:
        point, to_pixels = self._viewer.dims.point, self._to_pixels()
        painter.fillRect(self.rect(), QColor("black"))
        if len(point) < 3:
            return
        for picture in self._pictures:
            painter.setTransform(picture.place * to_pixels)
            painter.setOpacity(picture.opacity)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, picture.smooth)
            painter.drawImage(0, 0, picture.image)
        painter.resetTransform()
        painter.setOpacity(0.8)
        painter.setPen(QColor("white"))
        centre = self.pixel_of(point)
        for way in QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1):
            painter.drawLine(centre + way * _CROSSHAIR_GAP, centre + way * 2000)
        ends = ENDS[self._across] if self._oriented else "??"
        margins, flag = self.rect().adjusted(3, 0, -3, 0), Qt.AlignmentFlag
        painter.drawText(margins, flag.AlignLeft | flag.AlignTop, ends[0])
        painter.drawText(margins, flag.AlignRight | flag.AlignTop, ends[1])

    def pixel_of(self, point: tuple[float, ...]) -> QPointF:
        return self._to_pixels().map(QPointF(point[self._across], point[self._up]))

    def _point_at(self, event: QMouseEvent) -> tuple[float, ...]:
        point, place = list(self._viewer.dims.point), self._to_pixels().inverted()[0]
        under = place.map(event.position())
        point[self._across], point[self._up] = under.x(), under.y()
        return tuple(point)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._viewer.dims.point = self._point_at(event)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self.clicked.emit(Click(self._point_at(event)))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            dims, axis = self._viewer.dims, self._viewer.dims.ndim + self._through
            step = np.sign(event.angleDelta().y()) * dims.range[axis].step
            dims.set_point(axis, dims.point[axis] + step)
