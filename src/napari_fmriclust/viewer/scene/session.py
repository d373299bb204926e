"""What all our widgets in one viewer share."""

from __future__ import annotations

from weakref import WeakValueDictionary

from napari import Viewer
from npe2 import PluginManager
from psygnal import Signal

from ...results.record import PACKAGE
from .choices import Choices
from .orientation import Compass
from .picking import Click, listen_for_clicks
from .surfaces import Surfaces

# By the viewer's id. Each session is kept alive by its viewer's mouse callbacks.
_sessions: WeakValueDictionary[int, Session] = WeakValueDictionary()


class Session:
    clicked = Signal(Click)

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self.views_were_opened = False
        self._compass = Compass(viewer)
        self.surfaces, self.choices = Surfaces(viewer), Choices(viewer.layers)
        listen_for_clicks(viewer, self.click)
        _prefer_our_writers()

    def click(self, click: Click) -> None:
        if click.point:
            self.viewer.dims.point = click.point
        self.clicked.emit(click)


def session_of(viewer: Viewer) -> Session:
    """Set a viewer up for our layers, the first time that it is seen."""
    # Through napari's proxy for plugins, `viewer.dims.point` takes 90 times as long (5 against
    # 0.06 microseconds), no layer is ever the same object, and each access swaps the warnings
    # filters under the workers.
    viewer = getattr(viewer, "__wrapped__", viewer)
    if (session := _sessions.get(id(viewer))) is None:
        session = _sessions[id(viewer)] = Session(viewer)
    return session


def _prefer_our_writers() -> None:
    """Another NIfTI writer would drop a map's names and record, and misplace its voxels.

    napari takes the writer that was discovered first, for `Layer.save` and as its dialog's
    default. It has a preference for readers but none for writers, so its own list is sorted.
    """
    writers = PluginManager.instance()._contrib._writers
    writers.sort(key=lambda entry: entry[-1].plugin_name != PACKAGE)
