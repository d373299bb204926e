"""Show a compressed run at once. Only its first frame can be reached without inflating others."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TypeGuard

from napari import Viewer
from napari.layers import Layer
from napari.utils.events import Event
from napari.utils.notifications import show_error

from ...errors import InputError
from ...io.image import BrainImage
from ...io.volume import FileVolume
from ...progress import Progress
from ..layers.origin import origin_of
from ..runner import BackgroundThread

_BYTES_PER_STEP = 8_000_000


def opens_at_first_frame(image: BrainImage) -> TypeGuard[FileVolume]:
    """Whether it is a gzipped run that ends, as whole ones do, with its size modulo 2 ** 32."""
    if not isinstance(image, FileVolume) or image.n_frames == 1:
        return False
    path, proxy = Path(image.proxy.file_like), image.proxy
    if path.suffix.lower() != ".gz":
        return False
    size = proxy.offset + image.n_frames * image.geometry.size * proxy.dtype.itemsize
    with path.open("rb") as file:
        file.seek(-4, 2)
        return int.from_bytes(file.read(), "little") == size % 2**32


def show_first_frame(layer: Layer, image: FileVolume, viewer: Viewer) -> None:
    """Once napari has added the layer. The rest is then indexed, for quick scrolling."""
    events = viewer.layers.events

    def show(event: Event) -> None:
        if origin_of(event.value).image is image:
            events.inserted.disconnect(show)
            viewer.dims.set_point(viewer.dims.ndim - 4, 0)
            event.value.visible = True

    # napari draws the middle frame of its first layer, unless that is hidden as it is added.
    layer.visible = False
    events.inserted.connect(show, position="last")
    BackgroundThread(partial(_index, image), owner=layer.data)


def _index(run: FileVolume, progress: Progress) -> None:
    """Read through a run in short steps, between which the window can read its own frames."""
    step = max(1, _BYTES_PER_STEP // (run.geometry.size * run.proxy.dtype.itemsize))
    try:
        for frame in *range(step, run.n_frames, step), run.n_frames - 1:
            progress("Indexing", frame / run.n_frames)
            run.frame_array(frame)
    except InputError as error:
        show_error(str(error))
