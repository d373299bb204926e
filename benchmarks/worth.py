"""Score this build on every data set, and compare it with another build or other constants.

    python benchmarks/worth.py DATA --work DIR [--only CASE ...] [--methods NAME ...]
                               [--save SCORES.json] [--against SCORES.json] [--parts]

Real runs are scored on frames that the fit has not seen, and phantoms against their truth. Each
figure is a mean over people, runs or seeds, and its error is from resampling those. `--parts`
switches each part off in turn, and prints what that changes. DIR keeps the cleaned series, so
empty it when the cleaning changes. Raw runs need ANTsPy's registrations: see raw.py.
"""

import argparse
import json
import pickle
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import nibabel as nib
import numpy as np
import raw
import raw_scores
import regions
from common import SEEDS, Data, row
from people import People
from real import Halves
from sklearn.metrics import adjusted_rand_score as ari

from napari_fmriclust import constants, load, simulate
from napari_fmriclust.algorithms import consensus_partition, parcels
from napari_fmriclust.group import joined
from napari_fmriclust.methods import find_method, stages
from napari_fmriclust.methods.applying import apply_method
from napari_fmriclust.methods.atlas import fitting
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.signals.preparation import prepare

NETWORKS = "people", "rest", "haxby", "raw", "phantoms", "scattered", "faint"
OTHERS = "atlas", "group", "surface", "slabs", "counts", "seeds", "many", "parcels", "regions"
CASES = *NETWORKS, *OTHERS
PLAIN = patch.object(joined, "profile_components", lambda rows, count, *_: rows[:, : 2 * count] + 0)
UNWEIGHTED = patch.object(parcels, "_denoised", lambda means, _: means)
ALIKE = patch.object(
    stages,
    "features_from",
    lambda *at, make=stages.features_from: replace(make(*at), strengths=None),
)
# Each part: the constants or the patch that switch it off, the cases, and the method.
PARTS = {
    "weights of frequencies": ({"WHITE_NOISE_RIDGE": 1e6}, ["people", "rest", "raw"]),
    "weights of frames": ({"LOUDEST_FRAME": 1e6}, ["people", "rest", "haxby"]),
    "weights of directions": ({"LOW_PASSED": 0}, ["rest", "surface", "seeds"]),
    "more smoothing for noisy runs": ({"NOISY_SMOOTHING": 0}, ["slabs", "raw", "faint"]),
    "splitting past K": ({"OVERSPLIT": 1}, ["many"]),
    "the scattered group": ({"SCATTERED": 1e6}, ["phantoms", "scattered"]),
    "the consensus of optima": ({"OPTIMA": 0}, ["people", "haxby", "surface"]),
    "keeping a clearly better fit": ({"ONE_SIDED": 1e6}, ["phantoms", "scattered"]),
    "scaling up weak regions": ({"WEAKEST": 0}, ["parcels", "slabs"]),
    "weights of directions among regions": (UNWEIGHTED, ["parcels"]),
    "each item's strength": (ALIKE, ["haxby", "raw", "slabs", "faint"]),
    "the neighbours' bonus": ({"BONUS": 0}, ["rest", "raw", "phantoms", "slabs"]),
    "its weak start": ({"FIRST_BONUS": 1}, ["scattered", "faint"]),
    "an atlas's prior": ({"PRIOR_WEIGHT": 0}, ["atlas"]),
    "evening the scatter": ({"EVEN_SCATTER": 1e6}, ["atlas", "group"]),
    "a group's profiles": (PLAIN, ["group"]),
    "DMoN's heads": ({"DMON_HEADS": 1}, ["seeds"], "dmon"),
}


def cleaned(bold, mask=None, **more):
    job = Request(bold=bold, mask=mask, **more).clustering()
    return replace(prepare(job.inputs, job.settings), reports=(), nuisance=())


def on_items(image, series):
    """A map's labels from 0 at the series' items, with -1 where it has none."""
    given = load(image)
    return series.domain.gather(given.geometry.resample(given.values, series.geometry)) - 1


def fitted(series, atlas):
    method = fitting(series.domain.scatter(atlas + 1))
    return apply_method(method, series, method.settings()).labels


def dice(labels, network):
    """Of the cluster that holds most of a network."""
    found = labels == np.bincount(labels[network]).argmax()
    return 2 * (found & network).sum() / (found.sum() + network.sum())


class Scores:
    """Each case yields (figure, value) once for each person, run or seed."""

    def __init__(self, data, method):
        self.data, self.folder, self.method = data, data.folder, find_method(method)

    def kept(self, name, make):
        path = self.data.work / f"{name}.pickle"
        if not path.exists():
            path.write_bytes(pickle.dumps(make()))
        return unpickled(path)

    def labels(self, series, count, seed=0, **options):
        settings = self.method.settings(n_clusters=count, seed=seed, **options)
        return apply_method(self.method, series, settings).labels

    def held_out(self, name, halves, counts, seeds, **options):
        for count, seed in product(counts, seeds):
            maps = [self.labels(half, count, seed, **options) for half in halves.series]
            yield from zip((f"{name} DCBC", f"{name} ARI"), halves.score(maps), strict=True)

    def person(self, number):
        folder = self.folder / "people"
        meshes = sorted(folder.glob("*midthickness.surf.gii"))
        runs = (sorted(folder.glob(f"sub-0{number}/func/*run-{run}*")) for run in (1, 2))
        return self.kept(
            f"person-{number}", lambda: Halves(*(cleaned(r, surface=meshes) for r in runs))
        )

    def people(self):
        for number, counts in product(range(1, 7), [(6, 7, 8), (15, 17, 19)]):
            scores = list(self.held_out(f"K {counts[1]}", self.person(number), counts, [0]))
            yield from ((name, np.mean(each)) for name, each in grouped(scores).items())

    def atlas(self):
        for number, count in product(range(1, 7), (7, 17)):
            halves, path = self.person(number), self.folder / f"people/lh.Yeo{count}.annot"
            yeo = self.kept(f"yeo-{count}-{number}", partial(on_items, path, halves.series[0]))
            maps = [fitted(half, yeo) for half in halves.series]
            yield f"Yeo {count} DCBC", halves.score(maps)[0]
            yield f"Yeo {count} ARI", ari(*(each[yeo >= 0] for each in maps))

    def group(self):
        everyone = People(self.folder / "people")
        yeo = everyone.labels(load(self.folder / "people/lh.Yeo7.annot"))
        for count, seed in product((7, 17), range(8)):
            people = everyone.dealt(seed)
            groups, maps = people.together(method=self.method.name, n_clusters=count, seed=seed)
            retest, between, dcbc, _ = people.scores(maps)
            yield f"K {count} group's ARI", ari(*groups)
            yield f"K {count} retest", retest
            yield f"K {count} retest less between", retest - between
            yield f"K {count} DCBC", dcbc
            if count == 7:
                yield "frontoparietal Dice", np.mean([dice(at, yeo == 5) for at in groups])

    def resting(self):
        def make():
            case = self.data.case("rest")
            run = nib.load(case.bold)
            parts = np.array_split(run.get_fdata(dtype=np.float32), 2, axis=3)
            return Halves(
                *(cleaned(nib.Nifti1Image(p, run.affine, run.header), case.mask) for p in parts)
            )

        return self.kept("rest", make)

    def rest(self):
        yield from self.held_out("K 7", self.resting(), (6, 7, 8), SEEDS)
        yield from self.held_out("K 17", self.resting(), (15, 17, 19), SEEDS)

    def counts(self):
        yield from self.held_out("K 40", self.resting(), (39, 40), SEEDS)
        yield from self.held_out("K 41", self.resting(), (41, 42), SEEDS)

    def seeds(self):
        case = self.data.case("rest")
        series = self.kept("whole-rest", partial(cleaned, case.bold, case.mask))
        maps = [self.labels(series, 7, seed) for seed in SEEDS]
        yield from (("ARI of two seeds", ari(maps[seed], maps[seed - 1])) for seed in SEEDS)

    def surface(self):
        runs = sorted((self.folder / "surface").glob("*.func.gii"))
        halves = self.kept("surface", lambda: Halves(*cleaned(runs).halves()))
        yield from self.held_out("", halves, (7, 12, 17), SEEDS)

    def haxby(self):
        runs, mask = (
            sorted(self.folder.glob("haxby/run*.nii.gz")),
            self.folder / "haxby/mask.nii.gz",
        )
        halves = self.kept(
            "haxby", lambda: Halves(cleaned(runs[::2], mask), cleaned(runs[1::2], mask))
        )
        yield from self.held_out("", halves, (4, 5, 6), SEEDS)

    def slabs(self):
        for path in sorted(self.folder.glob("slabs/*_bold.nii.gz")):
            halves = self.kept(
                f"slab-{path.name}", lambda path=path: Halves(*cleaned(path).halves())
            )
            yield from self.held_out("", halves, (5, 7), [0])
            sizes = np.sort(
                np.bincount(self.labels(halves.series[0], 100, contiguous=True) + 1)[1:]
            )
            yield "share of the 3 largest of 100 parcels", sizes[-3:].sum() / sizes.sum()

    def raw(self):
        for name, path in raw.runs_in(self.folder).items():
            series, yeo = (
                self.kept(name, partial(cleaned, path)),
                raw.judged(self.data, name, "yeo7"),
            )
            for seed in SEEDS:
                flat = (series.domain.scatter(self.labels(series, k, seed) + 1) for k in (6, 7, 8))
                maps, affine = list(map(series.geometry.to_array, flat)), nib.load(path).affine
                yield (
                    "far pairs",
                    np.mean([raw_scores.far_pairs(at, yeo, affine, 200_000) for at in maps]),
                )
                yield "specks", np.mean(list(map(raw_scores.specks, maps)))

    def phantom(self, name):
        def make():
            case = self.data.case(name)
            series = cleaned(case.bold, case.mask)
            return series, on_items(case.networks, series), on_items(case.parcels, series)

        return self.kept(name, make)

    def phantoms(self):
        for count, fresh in product((7, 17), ("", "-fresh")):
            series, truth, _ = self.phantom(f"phantom-{count}{fresh}")
            yield f"{count} networks", ari(truth, self.labels(series, count))

    def many(self):
        for name in "phantom-7", "phantom-17", "phantom-7-fresh":
            series, _, truth = self.phantom(name)
            yield "200, not contiguous", ari(truth, self.labels(series, 200))

    def parcels(self):
        for name in "phantom-7", "phantom-17", "phantom-7-fresh":
            series, _, truth = self.phantom(name)
            yield "200", ari(truth, self.labels(series, 200, contiguous=True))
        yield from self.held_out("rest", self.resting(), (100, 200), [0], contiguous=True)

    def simulated(self, name, *arguments, **options):
        def make():
            sample = simulate(*arguments, **options)
            series = cleaned(sample.bold, sample.mask)
            return series, on_items(sample.networks, series)

        return self.kept(name, make)

    def scattered(self):
        series, truth = self.simulated("scattered", 3, 200, noise=4, specks=60)
        for seed in SEEDS:
            yield "Dice", dice(self.labels(series, 7, seed), truth == 6)

    def faint(self):
        for noise in 3, 5, 7, 9:
            people = [
                self.simulated(f"faint-{noise}-{at}", 4, 60, noise=noise, person=at)
                for at in range(6)
            ]
            alone = [self.labels(series, 7) for series, _ in people]
            group = self.kept(
                f"faint-group-{noise}", partial(consensus_partition, np.column_stack(alone))
            )
            for (series, truth), labels in zip(people, alone, strict=True):
                yield f"noise {noise}", ari(truth, labels)
                if self.method.name == "modularity":
                    yield f"noise {noise}, fitted", ari(truth, fitted(series, group))

    def regions(self):
        def make(centre, strength):
            bold, region, voxels, parts = regions.planted(
                self.data.case("phantom-7"), centre, strength
            )
            series, truth = cleaned(bold, region, target="brain"), np.zeros(region.shape, np.int16)
            truth[voxels] = parts + 1
            return series, on_items(nib.Nifti1Image(truth, region.affine), series)

        for strength, (at, centre) in product((1.25, 1.5, 2.0), enumerate(regions.PLACES)):
            series, truth = self.kept(f"region-{strength}-{at}", partial(make, centre, strength))
            yield f"local signal {strength}", ari(truth, self.labels(series, 3))


@cache
def unpickled(path):
    return pickle.loads(path.read_bytes())


def grouped(scores):
    groups = defaultdict(list)
    for name, value in scores:
        groups[name].append(float(value))
    return groups


def with_error(values, sign=""):
    """The mean, and its standard deviation over resamples of the values."""
    return f"{np.mean(values):{sign}.3f} ± {np.std(values) / np.sqrt(len(values)):.3f}"


def scored(data, method, cases):
    scores = Scores(data, method)
    return {
        f"{method}, {case}: {figure.strip()}": values
        for case in cases
        for figure, values in grouped(getattr(scores, case)()).items()
    }


def print_parts(data, cases):
    usual = cache(lambda method, case: scored(data, method, [case]))
    for part, (switch, relevant, *methods) in PARTS.items():
        for case, method in product(sorted(set(relevant) & set(cases)), methods or ["modularity"]):
            before = usual(method, case)
            unpickled.cache_clear()  # a series keeps its features
            with patch.multiple(constants, **switch) if isinstance(switch, dict) else switch:
                for name, values in scored(data, method, [case]).items():
                    row(part, name, with_error(np.subtract(before[name], values), "+"))
            unpickled.cache_clear()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--methods", nargs="+", default=["modularity"])
    parser.add_argument("--save", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--parts", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arguments.work.mkdir(parents=True, exist_ok=True)
    data, found = Data(arguments.data, arguments.work), {}
    if arguments.parts:
        return print_parts(data, arguments.only)
    earlier = json.loads(arguments.against.read_text()) if arguments.against else {}
    for method, case in product(arguments.methods, arguments.only):
        for name, values in scored(data, method, [case]).items():
            found[name] = values
            change = with_error(np.subtract(values, earlier[name]), "+") if name in earlier else ""
            row(name, with_error(values), change)
    if arguments.save:
        arguments.save.write_text(json.dumps(found))


if __name__ == "__main__":
    main()
