import html
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import AFFINE, blocks, fmriprep_run, fmriprep_table, image, save, values
from scipy import stats
from surface_helpers import cifti_run, write_meshes

from napari_fmriclust import InputError, inspect, load
from napari_fmriclust.cli import main
from napari_fmriclust.study.checks import following, outliers
from napari_fmriclust.study.common import Tally
from napari_fmriclust.study.methods import bibtex
from napari_fmriclust.study.participants import read_participants
from napari_fmriclust.study.person import Person
from napari_fmriclust.study.source import note_sources, sources_of

MNI = "space-MNI152NLin2009cAsym"
AS_YEO = "space-MNI152NLin6Asym"  # as the stand-in for that atlas has the runs' very voxels
HOSTILE = "</td><script>document.title='run'</script>"


def table(batch, name):
    return pd.read_csv(batch.out / "study" / f"{name}.tsv", sep="\t")


def collect(batch, *words):
    return main(["study", str(batch.out), *words])


def person(batch, number, edges=(6, 11), space=MNI, motion=None):
    """Three slabs, which end at `edges`. Gives their labels, from the left."""
    random = np.random.default_rng(number)
    truth = np.broadcast_to(np.searchsorted(edges, range(20), "right")[:, None, None], (20, 6, 5))
    data = 100 + random.standard_normal((3, 110))[truth] + random.standard_normal((20, 6, 5, 110))
    start = batch.source / f"sub-{number}" / "func" / f"sub-{number}_task-rest"
    run = image(data.astype(np.float32), code=4 if space == MNI else 1)
    save(run, start.with_name(f"{start.name}_{space}_desc-preproc_bold.nii.gz"))
    if motion:
        confounds = fmriprep_table(110, number)
        confounds.loc[1:, "framewise_displacement"] = motion
        path = f"{start}_desc-confounds_timeseries.tsv"
        confounds.to_csv(path, sep="\t", index=False, na_rep="n/a")
    return truth + 1


def test_tables_and_maps_describe_the_individual_maps(study, batch, tmp_path):
    (batch.source / "participants.tsv").write_text(
        "participant_id\tage\tscore\tname\nsub-03\t31\t-1.5\t=1+1\nsub-01\t007\tn/a\tA\nsub-9\t1\t1\tZ\n"
    )
    (batch.source / "participants.json").write_text('{"age": {"Units": "year"}}')
    assert batch("--n-clusters", 3, "--individual")[0] == 0
    sizes, links, quality = (table(batch, name) for name in ("sizes", "connectivity", "quality"))
    maps = {f"sub-{each}": batch.map(each, "modularityIndividual") for each in study}
    for name, path in maps.items():
        counts = np.bincount(values(path).ravel())[1:]
        own = sizes[sizes.participant_id == name]
        assert own["items"].tolist() == counts.tolist() and own.label.tolist() == [1, 2, 3]
        np.testing.assert_allclose(
            own[["share", "volume_mm3"]].T, [counts / counts.sum(), 27 * counts]
        )
    found = inspect(maps["sub-02"], study["02"])
    own = links[links.participant_id == "sub-02"]
    between = own[own.label_a != own.label_b]
    np.testing.assert_allclose(between.r, found.connectivity[np.triu_indices(3, 1)], atol=1e-4)
    np.testing.assert_allclose(own[own.kind == "within"].r, found.homogeneity, atol=1e-4)
    saved = batch.map("02", "modularityIndividual", "_timeseries.tsv")
    np.testing.assert_allclose(pd.read_csv(saved, sep="\t"), found.time_series, atol=1e-3)
    assert quality.frames_kept[1] == len(found.time_series)
    assert quality.minutes_kept[1] == pytest.approx(len(found.time_series) * 2.5 / 60, abs=1e-4)
    np.testing.assert_array_equal(
        quality[["age", "score"]].T, [[7, np.nan, 31], [np.nan] * 2 + [-1.5]]
    )
    assert sizes.name[0] == "cluster 1" and sizes.name_2.iloc[-1] == "'=1+1"
    for name in "sizes", "connectivity", "quality":
        described = json.loads((batch.out / "study" / f"{name}.json").read_text())
        assert [*described] == [*table(batch, name)] and described["age"] == {"Units": "year"}
    labels = np.stack([values(path) for path in maps.values()])
    [frequency] = batch.out.glob("study/*_frequency.nii.gz")
    np.testing.assert_allclose(values(frequency), (labels[..., None] == [1, 2, 3]).mean(axis=0))
    methods = (batch.out / "study" / "methods.md").read_text()
    assert "3 people" in methods and "@article{newman2006," in methods and "sub-" not in methods
    preparation, individual = methods.split("## The group's map")
    assert "frames were kept" in preparation and "The atlas was the group's map." in individual

    # The runs are not needed again, and neither is Dask.
    before = {path: path.read_bytes() for path in (batch.out / "study").iterdir()}
    shutil.rmtree(batch.source)
    (batch.out / "study" / "sizes.tsv").unlink()
    program = "import sys, napari_fmriclust.cli as cli; sys.modules['dask'] = None; cli.run()"
    subprocess.run([sys.executable, "-c", program, "study", batch.out], check=True)
    assert {path: path.read_bytes() for path in (batch.out / "study").iterdir()} == before
    for path in filter(os.path.isfile, batch.out.rglob("*")):
        assert str(tmp_path).encode() not in path.read_bytes()


def test_names_from_an_atlas_reach_everyones_rows(batch, nilearn_data):
    for number in 1, 2, 3:
        fmriprep_run(batch.source, f"0{number}", space=AS_YEO, seed=number)
    words = "--n-clusters", 3, "--individual"
    assert batch(*words)[0] == 0
    naming = ["compare", str(batch.group_map()), "yeo7", "-o", str(batch.group_map())]
    assert main(naming) == main([*naming, "--overwrite", "--renumber"]) == 1
    assert main([*naming, "--overwrite"]) == main([*naming, "--overwrite"]) == collect(batch) == 0
    names = list(load(batch.group_map()).names.values())
    assert len(names) == 3 and "Default" in " ".join(names)
    assert table(batch, "sizes").name.tolist() == names * 3
    assert set(table(batch, "connectivity").name_b) == set(names)
    methods = (batch.out / "study" / "methods.md").read_text()
    assert methods.count("named by their overlap with yeo7 (Yeo et al., 2011).") == 1
    assert "@article{yeo2011," in methods

    assert batch(*words) == (0, {"done": 3, "skipped": 4})
    saved = batch.map("02", "modularityIndividual", "_timeseries.tsv")
    assert [*pd.read_csv(saved, sep="\t")] == names


def test_naming_replaces_no_map_from_elsewhere(nilearn_data):
    path = str(save(image(blocks()[1]), nilearn_data / "theirs.nii.gz"))
    assert main(["compare", path, "yeo7", "-o", path, "--overwrite"]) == 1


def test_the_methods_merge_people_and_cite_only_a_known_atlas(batch, nilearn_data):
    for subject, run in ("01", 1), ("01", 2), ("02", 1):
        fmriprep_run(batch.source, subject, f"task-rest_run-{run}", AS_YEO, int(subject) + 10 * run)
    words, path = ("--participant", "01", "02", "--atlas"), batch.out / "study" / "methods.md"
    assert batch(*words, "yeo7")[0] == 0
    methods = path.read_text()
    assert "The atlas was yeo7 (Yeo et al., 2011)." in methods and "@article{yeo2011," in methods
    assert "Each had 1\N{EN DASH}2 runs (median 1.5), " in methods
    assert methods.count("Each run was cleaned by linear detrending") == 1
    assert "runs were then joined (in 1 of 2 people)." in methods
    assert batch(*words, save(image(blocks()[1]), nilearn_data / "Yeo7.nii"))[0] == 0
    assert "Yeo7.nii (CITATION NEEDED)." in path.read_text() and "2011" not in path.read_text()
    assert batch("--atlas", "yeo7")[0] == 0
    assert "the atlas yeo7 (Yeo et al., 2011)." in path.read_text()
    assert "@article{yeo2011," in path.read_text()


def test_own_maps_are_matched_and_never_taken_by_their_numbers(batch):
    truths = [person(batch, at, edges) for at, edges in enumerate([(9, 15), (6, 15), (6, 12)], 1)]
    assert batch("--n-clusters", 3)[0] == 0
    assert len({values(batch.map(at))[0, 0, 0] for at in (1, 2, 3)}) > 1
    sizes = table(batch, "sizes").pivot(index="label", columns="participant_id", values="items")
    expected = np.transpose([np.bincount(truth.ravel())[1:] for truth in truths])
    np.testing.assert_allclose(sorted(sizes.to_numpy().tolist()), sorted(expected.tolist()), atol=8)
    [variability] = batch.out.glob("study/*_variability.nii.gz")
    np.testing.assert_allclose(values(variability)[[2, 7, 10, 13], 3, 2], [0, 2 / 3, 0, 2 / 3])


def test_tasks_stay_apart_and_too_many_connections_are_announced(batch, monkeypatch):
    for number, task in enumerate(["rest", "rest", "film"], 1):
        fmriprep_run(batch.source, f"0{number % 2}", f"task-{task}", seed=number)
    monkeypatch.setattr("napari_fmriclust.study.gathering._MOST_CONNECTIONS", 5)
    assert batch("--n-clusters", 3)[0] == 0 and "only those within" in batch.printed
    links = table(batch, "connectivity")
    counts = links.groupby([links.analysis.str[:9], "kind"]).r.count().to_dict()
    assert counts == {
        ("task-film", "between"): 3,
        ("task-film", "within"): 3,
        ("task-rest", "within"): 6,
    }


def test_maps_in_native_space_get_no_common_labels(batch):
    for number in 1, 2:
        person(batch, number, space="space-T1w")
    assert batch("--n-clusters", 3)[0] == 0
    sizes = table(batch, "sizes")
    assert sizes.label.isna().all() and sizes.own_label.tolist() == [1, 2, 3] * 2
    assert not list(batch.out.glob("study/*.nii.gz"))


def test_reruns_keep_edits_and_leave_out_what_no_longer_holds(batch):
    for number in 1, 2, 3:
        fmriprep_run(batch.source, f"0{number}", seed=number)
    save(image(blocks()[1]), atlas := batch.source / f"{MNI}_dseg.nii.gz")
    assert batch("--n-clusters", 3, "--atlas", atlas)[0] == 0
    folder = batch.out / "study"
    (folder / "methods.md").write_text("Mine.")
    (folder / "notes.txt").write_text("Mine too.")
    assert collect(batch) == 0 and (folder / "methods.md").read_text() == "Mine."

    path = batch.map("02", "modularityIndividual")
    painted = values(path).copy()
    painted[painted == 3] = 2
    nib.Nifti1Image(painted, AFFINE, nib.load(path).header).to_filename(path)
    assert collect(batch, "--exclude", "03") == 0
    assert (folder / "methods_edited1.md").read_text() == "Mine."
    assert "2 of 3 people" in (folder / "methods.md").read_text()
    assert table(batch, "sizes")["items"].tolist()[3:] == [*np.bincount(painted.ravel())[1:], 0]
    assert set(table(batch, "connectivity").participant_id) == {"sub-01"}
    # The atlas of these blocks is right already, so no map can improve on it.
    first, *others = table(batch, "quality").note
    assert first.startswith("Its reliability is given as 0") and "out of date" in others[0]
    assert isinstance(others[1], str) and "reliability" not in others[1]
    assert collect(batch, "--exclude", "sub-7") == 1

    assert batch("--n-clusters", 3, "--atlas", atlas)[0] == 0
    assert table(batch, "connectivity").groupby("participant_id").size().tolist() == [6, 3, 6]
    assert (folder / "notes.txt").exists() and len(list(batch.out.rglob("*_edited*"))) == 1


def test_sizes_on_a_surface_are_areas_and_volumes(batch):
    for number in 1, 2:
        folder, name = batch.source / f"sub-{number}", f"sub-{number}_task-rest_space-fsLR_den-91k"
        meshes = write_meshes(batch.source / "meshes")
        cifti_run(folder / "func" / f"{name}_bold.dtseries.nii", seed=number)
    assert batch("--n-clusters", 3, "--surface", *meshes)[0] == 0
    found = load(batch.map(1, ending=".dlabel.nii"))
    area = 0
    for cortex, span in found.geometry.hemispheres():
        mesh, labelled = cortex.anatomy.mesh, cortex.on_mesh(found.values[span]) > 0
        sides = np.linalg.norm(np.diff(mesh.points[mesh.faces[:, [0, 1, 2, 0]]], axis=1), axis=2)
        half = sides.sum(axis=1) / 2  # Heron's formula
        area += np.sqrt(half * (half[:, None] - sides).prod(axis=1)) @ labelled[mesh.faces].mean(1)
    sizes = table(batch, "sizes")[:3]
    voxels = np.count_nonzero(found.geometry.in_volume(found.values))
    assert sizes.area_mm2.sum() == pytest.approx(area, rel=1e-4)
    assert sizes.volume_mm3.sum() == pytest.approx(voxels * found.geometry.volume.voxel_size.prod())
    [frequency] = batch.out.glob("study/*_frequency.dscalar.nii")
    assert nib.load(frequency).shape == (3, found.geometry.size)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_sorts_marks_and_warns_in_a_browser(batch, tmp_path):
    for number in range(1, 9):
        person(batch, number, (2 + number, 15), motion=0.01 * number + 0.3 * (number == 8))
    rows = [f"sub-{number}\t{HOSTILE if number == 1 else 'x'}\n" for number in range(1, 9)]
    (batch.source / "participants.tsv").write_text("".join(["participant_id\tsite\n", *rows]))
    assert batch("--n-clusters", 3, "--group")[0] == 0
    group = load(batch.group_map())
    named = replace(group, names={label: f"{HOSTILE}$^{label}" for label in group.numbers})
    named.save(batch.group_map(), overwrite=True)
    assert collect(batch) == 0
    page = html.escape((batch.out / "study" / "report.html").read_text())
    (tmp_path / "driver.html").write_text(
        """<meta charset="utf-8"><script>function drive(page) {
        const texts = (what) => [...page.querySelectorAll(what)].map((each) => each.textContent);
        const title = [...page.querySelectorAll("th")].find((th) => th.innerText.includes("FD"));
        title.click(); title.click();
        document.body.textContent = JSON.stringify({
            rows: texts("td:first-child"), maps: texts(".gallery figcaption"), title: page.title,
            marked: texts("td:first-child.outlier"), warnings: texts(".warning"),
            cells: texts("td"), drawn: [...page.images].filter((at) => at.naturalWidth).length});
        }</script>"""
        f'<iframe onload="drive(this.contentDocument)" srcdoc="{page}"></iframe>'
    )
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    words = ["chromium", "--headless", "--no-first-run", *(f"--disable-{each}" for each in quiet)]
    words += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    words += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", tmp_path / "driver.html"]
    dom = subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    assert seen["rows"] == seen["maps"] == [f"sub-{number}" for number in range(8, 0, -1)]
    assert "sub-8" in seen["marked"] and "sub-4" not in seen["marked"] and seen["drawn"] == 4 + 8
    assert f"the size of {HOSTILE}" in seen["warnings"][0] and HOSTILE in seen["cells"]
    assert seen["title"] != "run"


def test_motion_trends_equal_scipys_and_noise_passes_none():
    random = np.random.default_rng(0)
    motion, figures = random.random(40), random.standard_normal((40, 200))
    assert following(motion, figures) == {}
    figures[:, 3] -= 6 * motion
    figures[:5, 3] = motion[7] = np.nan
    rho = stats.spearmanr(motion, figures[:, 3], nan_policy="omit").statistic
    assert following(motion, figures) == {3: pytest.approx(rho)}


def test_only_the_bad_side_is_outlying_and_not_for_a_trifle():
    kept, moved = [240, 240, 240, 240, 238, 90], [0.2, 0.21, 0.19, 0.01, 0.9, 0.2]
    people = [
        Person(participant="", quality={"frames_kept": frames, "mean_fd": mm})
        for frames, mm in zip(kept, moved, strict=True)
    ]
    assert outliers(people) == [[], [], [], [], ["mean_fd"], ["frames_kept"]]


def test_a_tally_takes_any_labels():
    maps, tally = np.array([[9, 9, 2**31 - 1, 0], [9, 4, 2**31 - 1, 0], [9, 4, 0, 4]]), Tally(4)
    for labels in maps:
        tally.add(labels.astype(np.int32))
    assert tally.majority().tolist() == [9, 4, 2**31 - 1, 0]
    np.testing.assert_allclose(tally.variability(), [0, 2 / 3, 0, 0])


def test_participants_as_a_spreadsheet_saves_them(tmp_path):
    path = tmp_path / "participants.tsv"
    path.write_bytes("Participant_ID;score;town\r\n01;-1,5;Köln\r\n;;\r\n".encode("cp1252"))
    assert [*map(str, read_participants([path], ["sub-01"]).of("sub-01"))] == ["-1.5", "Köln"]
    path.write_text("participant_id\ta\tb\n01\t1.200,5\t1,200.5\n")
    assert [*map(float, read_participants([path], ["sub-01"]).of("sub-01"))] == [1200.5] * 2
    for rows, cause in ("sub-01\t1,234\n", "thousands"), ("sub-01\t1\nsub-01\t2\n", "keep one"):
        path.write_text(f"participant_id\tscore\n{rows}")
        with pytest.raises(InputError, match=cause):
            read_participants([path], ["sub-01"])


def test_a_link_through_the_root_stays_out_of_the_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder := tmp_path / "out").mkdir()
    note_sources(folder, [root := Path(tmp_path.anchor)])
    assert sources_of(folder) == [root] and not any(folder.iterdir())


def test_every_reference_of_a_method_is_an_article():
    from napari_fmriclust.methods import consensus, dmon, modularity

    entries = bibtex([dmon.TSITSULIN, consensus.STREHL, modularity.NEWMAN])
    assert entries.count("@article") == 3 and "Perozzi, B. and Müller, E.}" in entries
