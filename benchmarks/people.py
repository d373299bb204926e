"""Group and individual maps: of real people's two runs, of simulated people, and their cost.

Real people's first runs and second runs are fitted apart, and each map is scored on the other run.
"""

import os
import shutil
from copy import copy
from itertools import permutations

import numpy as np
import peers
from common import METHODS, SEEDS, command, process, row, table
from sklearn.metrics import adjusted_rand_score

import napari_fmriclust as fmriclust
from napari_fmriclust.analysis.boundaries import BinnedPairs
from napari_fmriclust.pipeline.discovery import find_subjects
from napari_fmriclust.pipeline.request import Request
from napari_fmriclust.results.scores import ClusterSums
from napari_fmriclust.signals.preparation import prepare

QUIET = {"progress": False}
RUNS = (0, 1)
SIMULATED = 4  # people of a timed batch; the others are copies, which cost it as much
PEER_JOBS = {10: (1, 2), 40: (2,)}  # by people; 100 at 2 mm would take nilearn over 24 GB
_OPENING = "import sys, napari_fmriclust as f; mask, *runs = sys.argv[1:]; "
SCRIPTS = {
    "`Parcellations.fit`": f"{_OPENING}f.Parcellations('modularity', 7, mask=mask).fit(runs)",
    "`fit_transform`": f"{_OPENING}f.Parcellations('modularity', 7, mask=mask).fit_transform(runs)",
    "`cluster_group`": f"{_OPENING}f.cluster_group(runs, mask=mask, progress=False)",
}


class People:
    """Maps are indexed by run and then by person, and hold labels from 0 of the shared items."""

    def __init__(self, folder):
        self.options = {"surface": sorted(folder.glob("hemi-*.surf.gii")), **QUIET}
        found = (find_subjects(folder, {"run": [str(run + 1)]}) for run in RUNS)
        self.runs = [[person.runs for person in people] for people in found]
        series = [list(map(self._cleaned, people)) for people in self.runs]
        self.mask = np.all([each.domain.mask for people in series for each in people], axis=0)
        self.series = [[s.restricted(s.domain.gather(self.mask)) for s in run] for run in series]
        self.pairs = BinnedPairs.of(self.series[0][0].domain, 1_000_000)
        self.products = [
            [self.pairs.products(each.restricted(self.pairs.used)).sum(axis=1) for each in people]
            for people in self.series
        ]

    def _cleaned(self, runs):
        job = Request(bold=runs, surface=self.options["surface"]).clustering()
        return prepare(job.inputs, job.settings)

    def dealt(self, seed):
        """The same people, with each one's two runs dealt to the two studies at random."""
        other, flips = copy(self), np.random.default_rng(seed).integers(2, size=len(self.runs[0]))
        for name in "runs", "series", "products":
            own = getattr(self, name)
            dealt = [[own[run ^ flip][at] for at, flip in enumerate(flips)] for run in RUNS]
            setattr(other, name, dealt)
        return other

    def labels(self, found):
        return found.values[self.mask] - 1

    def together(self, **options):
        """Each run's group map, and its people's maps."""
        groups = [fmriclust.cluster_group(runs, **self.options, **options) for runs in self.runs]
        people = [list(map(self.labels, group.people.values())) for group in groups]
        return [self.labels(group.map) for group in groups], people

    def singly(self, make, *arguments, **options):
        return [
            [self.labels(make(runs, *arguments, **self.options, **options)) for runs in people]
            for people in self.runs
        ]

    def kmeans(self, count, seed):
        joined = (np.vstack([each.values for each in people]).T for people in self.series)
        return [peers.kmeans(rows, count, seed) for rows in joined]

    def scores(self, maps):
        """Retest ARI, ARI between people, and held-out DCBC and homogeneity."""
        everyone = range(len(maps[0]))
        held_out = [
            (
                self.pairs.dcbc(maps[run][at], self.products[1 - run][at]),
                ClusterSums(self.series[1 - run][at], maps[run][at]).homogeneity(),
            )
            for run in RUNS
            for at in everyone
        ]
        retest = np.mean([ari(*pair) for pair in zip(*maps, strict=True)])
        between = np.mean([ari(maps[0][a], maps[1][b]) for a, b in permutations(everyone, 2)])
        return np.array([retest, between, *np.mean(held_out, axis=0)])


def ari(first, second):
    both = (first >= 0) & (second >= 0)
    return adjusted_rand_score(first[both], second[both])


def real(data, count):
    folder = data.folder / "people"
    people, yeo = People(folder), folder / f"lh.Yeo{count}.annot"
    made = {
        method: [people.together(method=method, n_clusters=count, seed=seed) for seed in SEEDS]
        for method in (METHODS if data.slow_peers else METHODS[:1])
    }
    title = f"people, K {count}"
    table(f"{title}: the group's map", "", "retest ARI", "of each seed", "times k-means'")
    retests = {"k-means of the joined runs": [ari(*people.kmeans(count, seed)) for seed in SEEDS]}
    retests |= {method: [ari(*group) for group, _ in made[method]] for method in made}
    base = np.mean(next(iter(retests.values())))
    for name, values in retests.items():
        each = ", ".join(f"{value:.2f}" for value in values)
        row(name, np.mean(values), each, f"{np.mean(values) / base:.2f}")

    table(f"{title}: individual maps", "", "retest ARI", "between people", "DCBC", "homogeneity")
    row("each person alone", *people.scores(people.singly(fmriclust.cluster, n_clusters=count)))
    for method, seeds in made.items():
        scores = [people.scores(maps) for _, maps in seeds]
        row(f"from the group's map, {method}", *np.mean(scores, axis=0))
    atlas = people.labels(fmriclust.load(yeo, surface=people.options["surface"]))
    row("Yeo's atlas as it is", *people.scores([[atlas] * len(runs) for runs in people.runs]))
    row("Yeo's, fitted to each alone", *people.scores(people.singly(fmriclust.individualize, yeo)))
    row("Yeo's, with a learned prior", *people.scores(people.together(atlas=yeo)[1]))


def simulated():
    title = "12 simulated people, 60 frames each (mean ARI with their own truth)"
    table(title, "noise", "clustered alone", "group map", "individual maps")
    for noise in 3, 5, 7, 9:
        people = [fmriclust.simulate(4, 60, noise=noise, person=person) for person in range(12)]
        runs, options = [each.bold for each in people], {"mask": people[0].mask, **QUIET}
        truths = [np.asarray(each.networks.dataobj) - 1 for each in people]
        alone = [fmriclust.cluster(run, **options) for run in runs]
        group = fmriclust.cluster_group(runs, **options)
        kinds = alone, [group.map] * len(people), group.people.values()
        pairs = (zip(truths, maps, strict=True) for maps in kinds)
        row(noise, *(np.mean([ari(truth, at.labels) for truth, at in each]) for each in pairs))


def write_people(folder, count, mm, frames):
    """A folder as fMRIPrep would leave it. Gives the runs and the mask."""
    mask = folder / "mask.nii.gz"
    runs = [
        folder / f"sub-{at}/func/sub-{at}_task-rest_space-MNI152_desc-preproc_bold.nii.gz"
        for at in (f"{person:03}" for person in range(count))
    ]
    for person, run in enumerate(runs):
        run.parent.mkdir(parents=True, exist_ok=True)
        if not run.exists() and person >= SIMULATED:
            os.link(runs[person % SIMULATED], run)
        elif not run.exists():
            sample = fmriclust.simulate(mm, frames, person=person)
            sample.mask.to_filename(mask)
            sample.bold.to_filename(run)
    return runs, mask


def cost(data, mm, frames, counts):
    """The peak is that of the largest process: with Dask, of one worker."""
    title = f"A study: {mm} mm, {frames} frames"
    table(title, "people", "by", "seconds", "single clusterings a person", "GB")
    folder, out = data.work / f"people-{mm}mm", data.work / "people-maps"
    runs, mask = write_people(folder, max(counts), mm, frames)
    alone = command("modularity", runs[0], "--mask", mask, "-o", f"{out}.nii.gz", repeats=3)

    def report(count, name, seconds, memory):
        row(count, name, f"{seconds:.1f}", f"{seconds / count / alone[0]:.2f}", f"{memory:.2f}")

    def batch(count, *options):
        shutil.rmtree(out, ignore_errors=True)
        chosen = "--participant", *(f"{person:03}" for person in range(count))
        return command("batch", folder, out, "--mask", mask, "--individual", *options, *chosen)

    report(1, "clustered alone", *alone)
    for name, script in SCRIPTS.items():
        report(counts[0], name, *process("-c", script, mask, *runs[: counts[0]]))
    report(counts[0], "`batch --individual`, one worker", *batch(counts[0], "--workers", 1))
    for count in counts:
        report(count, "`batch --individual`", *batch(count))
        for jobs in PEER_JOBS.get(count, ()) if data.slow_peers else ():
            joined = os.pathsep.join(map(str, runs[:count]))
            peer = process(peers.__file__, "kmeans", 7, joined, mask, f"{out}.nii.gz", jobs)
            report(count, f"nilearn's k-means, {jobs} at a time", *peer)


def main(data):
    if data.has("people"):
        real(data, 7)
        real(data, 17)
    simulated()
    cost(data, 4, 100, (10, 100))
    cost(data, 2, 300, (10, 40, 100) if data.slow_peers else (4,))
