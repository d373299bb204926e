"""How often the verdict passes maps without structure, and true ones.

python benchmarks/verdicts.py [TRIALS]
"""

import sys
from collections import Counter
from dataclasses import replace

import nibabel as nib
import numpy as np
from scipy import ndimage

from napari_fmriclust import cluster, inspect

AFFINE = np.diag([3.0, 3, 3, 1])
# 30, 336 and 4,032 voxels.
SHAPES = {"small": (5, 3, 2), "medium": (8, 7, 6), "large": (18, 16, 14)}


def as_run(data):
    run = nib.Nifti1Image((1000 + 10 * data).astype(np.float32), AFFINE)
    run.header.set_xyzt_units("mm", "sec")
    run.header["pixdim"][4] = 2
    return run


def noise(random, shape, frames, sigmas=(0, 0, 0, 0)):
    """White, or smoothed by these sigmas in voxels and frames."""
    field = ndimage.gaussian_filter(random.standard_normal((*np.add(shape, 8), frames)), sigmas)
    return field[4:-4, 4:-4, 4:-4] / field.std()


def signals(random, count, frames):
    slow = ndimage.gaussian_filter1d(random.standard_normal((count, frames)), 1)
    return slow / slow.std(axis=1, keepdims=True)


def slabs(shape, count):
    return np.broadcast_to((np.arange(shape[0]) * count // shape[0])[:, None, None], shape)


def whole(shape):
    return nib.Nifti1Image(np.ones(shape, np.uint8), AFFINE)


def clustered(data, count, **options):
    run = as_run(data)
    return cluster(
        run, mask=whole(data.shape[:3]), n_clusters=count, progress=False, **options
    ), run


def as_atlas(labels):
    return nib.Nifti1Image(labels.astype(np.int16), AFFINE)


def fitted_to(sigmas, **options):
    def make(random, shape, frames, count):
        return clustered(noise(random, shape, frames, sigmas), count, **options)

    return make


def noise_map_as_atlas(random, shape, frames, count):
    found, run = clustered(noise(random, shape, frames, (1, 1, 1, 0)), count)
    return as_atlas(found.labels), run


def shared(random, shape, frames, count):
    """One signal, stronger in some places than in others and absent from a third."""
    gain = (slabs(shape, 3) > 0) * np.exp(0.3 * noise(random, shape, 1, (2, 2, 2, 0))[..., 0])
    data = noise(random, shape, frames, (0.5, 0.5, 0.5, 0))
    return clustered(data + gain[..., None] * signals(random, 1, frames), count)


def networks(random, shape, frames, count, sigmas=(0, 0, 0, 0)):
    truth = slabs(shape, count)
    return signals(random, count, frames)[truth] + noise(random, shape, frames, sigmas), truth


def recovered(sigmas, **options):
    def make(random, shape, frames, count):
        return clustered(networks(random, shape, frames, count, sigmas)[0], count, **options)

    return make


def opposed(random, shape, frames, count):
    signs = np.where(slabs(shape, 3) > 0, 1, -1)[..., None]
    return clustered(signs * signals(random, 1, frames) + noise(random, shape, frames), 2)


def truth_as_atlas(random, shape, frames, count):
    data, truth = networks(random, shape, frames, count)
    return as_atlas(truth + 1), as_run(data)


def truth_merged(random, shape, frames, count):
    data, truth = networks(random, shape, frames, count + 2)
    return as_atlas(1 + (truth == 1)), as_run(data)


def shuffled(random, shape, frames, count):
    found, run = clustered(networks(random, shape, frames, count)[0], count)
    return replace(found, values=random.permutation(found.values)), run


def crosswise(random, shape, frames, count):
    data = networks(random, shape, frames, count)[0]
    return as_atlas(1 + slabs((shape[1], shape[0], shape[2]), count).swapaxes(0, 1)), as_run(data)


WITHOUT_STRUCTURE = {
    "white noise": fitted_to((0, 0, 0, 0)),
    "smooth noise": fitted_to((1, 1, 1, 1)),
    "smooth noise, parcels": fitted_to((1, 1, 1, 1), contiguous=True),
    "noise smooth only within slices": fitted_to((1.2, 1.2, 0, 0)),
    "band-passed noise": fitted_to((0.7, 0.7, 0.7, 0), high_pass=0.01, low_pass=0.1),
    "a map of noise, given as an atlas": noise_map_as_atlas,
    "one shared signal": shared,
    "networks, with the labels shuffled": shuffled,
    "networks, with an atlas across them": crosswise,
}
TRUE = {
    "networks in white noise": recovered((0, 0, 0, 0)),
    "networks in smooth noise": recovered((0.7, 0.7, 0.7, 0.7)),
    "parcels": recovered((0, 0, 0, 0), contiguous=True),
    "two opposed networks": opposed,
    "the truth as an atlas": truth_as_atlas,
    "the truth, with networks merged": truth_merged,
}


def verdicts(make, shape, trials):
    found = Counter()
    for seed in range(trials):
        frames, count = (80, 150, 240)[seed % 3], 2 + seed % 2
        labels, run = make(np.random.default_rng(seed), shape, frames, count)
        found[inspect(labels, run, progress=False).assess().verdict] += 1
    return found


def main(trials=20):
    print(f"Maps that pass, of {trials}; in brackets, those that are only weakly reliable.\n")
    print("| | " + " | ".join(f"{np.prod(shape):,} voxels" for shape in SHAPES.values()) + " |")
    print("|---" * (len(SHAPES) + 1) + "|")
    for title, cases in ("without structure", WITHOUT_STRUCTURE), ("true", TRUE):
        passed = 0
        for name, make in cases.items():
            cells = []
            for shape in SHAPES.values():
                found = verdicts(make, shape, trials)
                passed += trials - found["unreliable"]
                cells.append(f"{trials - found['unreliable']} ({found['weakly reliable']})")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        print(f"| **all {title}** | {passed / (trials * len(cases) * len(SHAPES)):.1%} | | |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
