"""The cortex: a real run beside the peers, and networks planted in the HCP's greyordinates."""

import nibabel as nib
import numpy as np
from common import METHODS, SEEDS, command, row, table, timed
from real import Halves, cleaned, compare
from sklearn.metrics import adjusted_rand_score
from speed import clustering, warm_up

from napari_fmriclust.algorithms.lattice import connected_pieces
from napari_fmriclust.io.surfaces import surface_image
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.signals.cache import SeriesCache

COUNTS = (7, 12, 17)


def real_run(data):
    folder = data.folder / "surface"
    halves = Halves(*cleaned(sorted(folder.glob("*.func.gii"))).halves())
    atlases = [folder / f"lh.Yeo{count}.annot" for count in (7, 17)]
    compare("surface, K 7, 12, 17", halves, COUNTS, data, atlases, halves.far_on_mesh)
    if data.slow_peers:
        for method in "kmeans", "ward":
            seconds, scores = timed(halves.over, COUNTS, nilearn_maker(halves, method))
            row(f"nilearn's Parcellations, {method}", *scores, "", "", f"{seconds / 6:.2f}")


def nilearn_maker(halves, method):
    from nilearn.maskers import SurfaceMasker
    from nilearn.regions import Parcellations

    domain = halves.domain

    def make(half, count):
        frames = np.array([domain.scatter(frame) for frame in halves.rows(half, 1.5).T])
        masker = SurfaceMasker(surface_image(domain.mask, domain.geometry))
        model = Parcellations(method, count, mask=masker, smoothing_fwhm=None, random_state=0)
        labels = model.fit(surface_image(frames, domain.geometry)).labels_img_.data.parts
        return domain.gather(np.concatenate([labels["left"], labels["right"]])).astype(int)

    return make


def plant(folder, path, n_frames):
    """Write Yeo's 7 networks under white noise five times as strong, and give the truth.

    Each subcortical structure follows one of them.
    """
    axis = nib.load(folder / "91282_Greyordinates.dscalar.nii").header.get_axis(1)
    truth, random = np.zeros(len(axis), int), np.random.default_rng(0)
    for number, (name, span, model) in enumerate(axis.iter_structures()):
        truth[span] = number % 7 + 1
        if "CORTEX" in name:
            side = name.split("_")[-1][0]
            yeo = nib.load(folder / f"Yeo_JNeurophysiol11_7Networks.32k.{side}.label.gii")
            truth[span] = yeo.darrays[0].data[model.vertex]
    courses = random.standard_normal((n_frames, 8), np.float32) * (np.arange(8) > 0)
    frames = 5 * random.standard_normal((n_frames, len(axis)), np.float32)
    frames += courses.astype(np.float32)[:, truth]
    image = nib.Cifti2Image(frames, (nib.cifti2.SeriesAxis(0, 0.72, n_frames), axis))
    image.nifti_header.set_intent("ConnDenseSeries")
    image.to_filename(path)
    return truth


def planted(data, meshes):
    path, cache = data.work / "planted.dtseries.nii", SeriesCache()
    truth = plant(data.folder / "fsLR", path, 200)

    def run(method, **options):
        return (
            Request(bold=path, surface=meshes, options=options).clustering(method).run(cache=cache)
        )

    table("Yeo's 7 networks in 91,282 greyordinates", "", "ARI", "pieces of 400 contiguous parcels")
    for method in METHODS:
        maps = (run(method, seed=seed).labels for seed in SEEDS)
        score = min(adjusted_rand_score(truth[truth > 0], labels[truth > 0]) for labels in maps)
        parcels = run(method, n_clusters=400, contiguous=True)
        domain = parcels.geometry.select(parcels.values > 0)
        pieces = connected_pieces(domain.gather(parcels.values), domain.neighbours)
        row(method, score, pieces.max() + 1)


def hcp_sized(data, meshes):
    path, out = data.work / "long.dtseries.nii", data.work / "long.dlabel.nii"
    plant(data.folder / "fsLR", path, 1200)
    warm_up(data)
    words = "--n-clusters", 17
    table("From file to 17 networks, by modularity", "", "seconds", "GB")
    surface = command("modularity", path, "--surface", *meshes, "-o", out, *words, repeats=3)
    volume = clustering(data, "phantom-600", "modularity", *words)
    for name, (seconds, memory) in ("91,282 x 1,200", surface), ("phantom-600", volume):
        row(name, f"{seconds:.1f}", f"{memory:.2f}")


def main(data):
    if data.has("surface"):
        real_run(data)
    if data.has("fsLR"):
        meshes = sorted((data.folder / "fsLR").glob("*.midthickness*.surf.gii"))
        planted(data, meshes)
        hcp_sized(data, meshes)
