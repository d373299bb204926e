"""A region divided by its connectivity: accuracy, exactness and speed."""

import nibabel as nib
import numpy as np
from common import row, table, timed
from scipy import signal
from sklearn.metrics import adjusted_rand_score

from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.signals.cache import SeriesCache
from napari_fmriclust.signals.preparation import prepare

METHODS = ("modularity", "dmon", "consensus")
# Where a region lies, in mm, and the networks that its three parts follow.
PLACES = {(0, -60, 35): (1, 2, 3), (40, 0, 0): (1, 4, 7), (-40, 0, 0): (5, 6, 7)}
# The phantom's own figures: a network's whole course and the noise, over its own signal.
COURSE, NOISE, UNIT = 1.4, 4.0, 4.0


def ball(mask, centre, size):
    """The indices of the mask's voxels nearest to a point, and those voxels as an image."""
    voxels = np.argwhere(np.asarray(mask.dataobj) > 0)
    distances = np.linalg.norm(nib.affines.apply_affine(mask.affine, voxels) - centre, axis=1)
    chosen, inside = tuple(voxels[np.argsort(distances)[:size]].T), np.zeros(mask.shape, np.uint8)
    inside[chosen] = 1
    return chosen, nib.Nifti1Image(inside, mask.affine)


def standardized(rows):
    rows = signal.detrend(rows)
    return rows / rows.std(axis=-1, keepdims=True)


def planted(case, centre, strength):
    """The run with a region whose thirds along y follow networks, and along z a local signal."""
    run, networks = nib.load(case.bold), nib.load(case.networks)
    data, truth = np.array(run.dataobj), np.asarray(networks.dataobj)
    voxels, region = ball(networks, centre, 1000)
    parts, others = (np.argsort(np.argsort(along)) * 3 // 1000 for along in voxels[1:])
    random, frames = np.random.default_rng(0), data.shape[3]
    courses = standardized([data[truth == network].mean(axis=0) for network in PLACES[centre]])
    band = signal.butter(2, [0.01, 0.1], "bandpass", fs=0.5, output="sos")
    local = standardized(signal.sosfiltfilt(band, random.standard_normal((3, frames))))
    own = COURSE * courses[parts] + strength * local[others]
    own += NOISE * random.standard_normal(own.shape)
    data[voxels] = (data[voxels].mean(axis=1, keepdims=True) + UNIT * own).round()
    return nib.Nifti1Image(data, run.affine, run.header), region, voxels, parts


def job(bold, region, target, method="modularity", count=3):
    options = {"n_clusters": count}
    return Request(bold=bold, mask=region, target=target, options=options).clustering(method)


def accuracy(case):
    table("A region in phantom-7, ARI in three places", "local signal", "own series", *METHODS)
    jobs = [(None, "modularity"), *(("brain", method) for method in METHODS)]
    for strength in 1.25, 1.5, 2.0:
        scores = []
        for centre in PLACES:
            (bold, region, voxels, parts), cache = planted(case, centre, strength), SeriesCache()
            maps = [job(bold, region, *each).run(cache=cache).labels[voxels] for each in jobs]
            scores.append([f"{adjusted_rand_score(parts, each):z.2f}" for each in maps])
        row(f"{strength:g}", *(", ".join(column) for column in zip(*scores, strict=True)))


def exactness(case):
    region = ball(nib.load(case.mask), next(iter(PLACES)), 1000)[1]
    asked, plain = job(case.bold, region, case.mask), job(case.bold, case.mask, None)
    series, grey = (prepare(each.inputs, each.settings) for each in (asked, plain))
    targets = grey.values[:, ~grey.domain.gather(series.domain.mask)]
    error = np.abs(series.compared.T @ series.compared - np.corrcoef(series.values.T @ targets))
    print(f"\nThe profiles' correlations are within {error.max():.0e} of the dense ones.")


def speed(case):
    table("Regions of 3,000 voxels in phantom-2mm", "", "seconds")
    cache, mask = SeriesCache(), nib.load(case.mask)
    first, *later = (ball(mask, centre, 3000)[1] for centre in PLACES)
    bold = Request(bold=case.bold).clustering().inputs.runs[0]

    def seconds(region, count):
        return timed(lambda: job(bold, region, "brain", count=count).run(cache=cache))[0]

    row("the first, from the file", seconds(first, 3))
    row("another region, slowest of 2", max(seconds(region, 3) for region in later))
    row("another count, slowest of 3", max(seconds(first, count) for count in (2, 5, 8)))


def main(data):
    accuracy(data.case("phantom-7"))
    exactness(data.case("phantom-7"))
    speed(data.case("phantom-2mm"))
