"""What users write into a map's table, or inside its image, outlives the next save."""

import nibabel as nib
import pandas as pd
import pytest
from helpers import blocks, image, save
from surface_helpers import cifti_run, gifti_run, write_meshes

from napari_fmriclust import InputError, cluster, load
from napari_fmriclust.batch.outcome import Outcome
from napari_fmriclust.batch.summary import write_summary

TRUTH = blocks()[1]


def saved_again(path):
    load(path).save(path, overwrite=True)
    return load(path)


def test_rows_comments_and_columns_stay(tmp_path):
    path, _, table = load(image(TRUTH)).save(tmp_path / "map.nii.gz")
    header, one, two, three = table.read_text().splitlines()
    table.write_text(
        f"Rated blind\n# by A\n# second pass\n{header}\tX\tx\tnote\tnote\n0\tBackground\n"
        f"{one}\tyes\t7\ta\tb\n# 2 looks like a vein\n{two}\n{three}\n"
        "9\tLost\t#102030\t\t\t\t\tno\n# to do: 3\n"
    )
    saved_again(path)
    text = table.read_text()
    lines = text.splitlines()
    assert load(path).record.TableTitle == "Rated blind"
    assert lines[:3] == ["# by A", "# second pass", f"{header}\tX\tx_2\tnote\tnote_2"]
    assert lines[3].startswith("0\tBackground") and lines[4] == f"{one}\tyes\t7\ta\tb"
    assert lines[5] == "# 2 looks like a vein" and lines[6].startswith(two)
    assert lines[8].startswith("9\tLost\t#102030\t0\tn/a\tn/a\tn/a\tno")
    assert lines[9:] == ["# to do: 3"]
    saved_again(path)
    assert table.read_text() == text


@pytest.mark.parametrize("titles", [["X"], ["X", "Y", "Z"], ["x", "y", "z"], ["Size"]])
def test_columns_named_like_ours_in_a_table_written_anew(tmp_path, titles):
    path, _, table = load(image(TRUTH)).save(tmp_path / "map.nii.gz")
    theirs = {title: [101 + at, 201, 301] for at, title in enumerate(titles)}
    pd.DataFrame({"index": [1, 2, 3], "name": [*"abc"], **theirs}).to_csv(table, index=False)
    for _ in range(2):
        saved_again(path)
        assert pd.read_table(table).iloc[:, 7:].T.to_numpy().tolist() == [*theirs.values()]


def test_a_cluster_that_is_gone_keeps_its_row_only_for_the_users_entries(tmp_path):
    path, _, table = load(image(TRUTH)).save(tmp_path / "map.nii.gz")
    table.write_text(table.read_text().replace("cluster 3", "Motor"))
    save(image(TRUTH.clip(0, 1)), path)
    saved_again(path)
    assert pd.read_table(table)["name"].tolist() == ["cluster 1", "Motor"]


def test_an_infinite_colour_is_refused_with_its_line(tmp_path):
    (tmp_path / "lut.tsv").write_text("index\tname\tr\tg\tb\n1\tVisual\tinf\t0\t0\n")
    with pytest.raises(InputError, match="Line 2"):
        load(image(TRUTH), tmp_path / "lut.tsv")


def rename_inside(path, label, name):
    found = nib.load(path)
    if isinstance(found, nib.GiftiImage):
        [entry] = [each for each in found.labeltable.labels if each.key == label]
    else:
        found = nib.Cifti2Image(found.get_fdata().copy(), found.header)
        entry = next(found.header.matrix.get_index_map(0).named_maps).label_table[label]
    entry.label, entry.red, entry.green, entry.blue = name, 1.0, 0.0, 0.0
    found.to_filename(path)


@pytest.mark.parametrize("edited", ["L", "R", "LR", "cifti"])
def test_names_edited_inside_a_surface_map(tmp_path, edited):
    cifti = edited == "cifti"
    run = (cifti_run(tmp_path / "run.dtseries.nii") if cifti else gifti_run(tmp_path))[0]
    made = cluster(run, surface=write_meshes(tmp_path), n_clusters=3)
    made.names.update({1: "Visual", 2: "Visual", 3: "Motor"})
    path = tmp_path / ("map.dlabel.nii" if cifti else "map.label.gii")
    made.save(path)
    files = [path] if cifti else [tmp_path / f"map_hemi-{side}.label.gii" for side in edited]
    table = tmp_path / "map.tsv"
    for file in files:
        rename_inside(file, 3, "Hand")
    table.write_text(table.read_text().replace("Visual", "Fovea", 1))
    found = saved_again(path)
    assert found.names == {1: "Fovea", 2: "Visual", 3: "Hand"} and found.color_of(3) == "#ff0000"
    assert not found.columns and not found.record.edited

    for file in files:
        rename_inside(file, 3, "Foot")
    table.write_text(table.read_text().replace("Hand", "Face"))
    with pytest.warns(UserWarning, match="two names"):
        found = saved_again(path)
    assert (found.names[3], found.columns["name_in_image"][3]) == ("Face", "Foot")


def test_a_summary_names_a_file_of_a_pair_that_exists(tmp_path):
    made = cluster(gifti_run(tmp_path)[0], surface=write_meshes(tmp_path), n_clusters=3)
    output, path = tmp_path / "sub-1_dseg.label.gii", tmp_path / "summary.tsv"
    made.save(output)
    path.write_text(f"file\tstatus\tnote\n{output.name}\tdone\tgood\n")
    for outcomes in [], [Outcome.of_map(output, made, True)], []:
        write_summary(path, outcomes)
        [row] = pd.read_table(path).itertuples()
        assert (tmp_path / row.file).exists() and (row.status, row.note) == ("done", "good")


def test_what_users_add_to_a_summary_stays(tmp_path):
    path = tmp_path / "summary.tsv"
    failures = [
        Outcome(tmp_path / f"sub-{n}_dseg.nii.gz", "failed", ["It moved."]) for n in range(4)
    ]
    write_summary(path, failures[1:])
    header, one, two, three = path.read_text().splitlines()
    theirs = ["sub-9 never came", "Scanner changed in May", "See the lab book", "Ask, first"]
    lines = ["# QC", f"{header}\tStatus", f"{one}\tgood\tno title", "# ask", f"{two}\tasleep"]
    path.write_text("\n".join([*lines, three, *theirs]))
    for _ in range(2):
        write_summary(path, failures[:2])
        lines = path.read_text().splitlines()
        assert (lines[0], lines[4]) == ("# QC", "# ask")
        table = pd.read_table(path, comment="#", keep_default_na=False).replace("n/a", "")
        assert table["file"].tolist() == [each.output.name for each in failures[:3]] + theirs
        assert table["status"].tolist()[:4] == ["failed", "failed", "absent", ""]
        assert table["Status"].tolist()[:3] == ["", "good", "asleep"]
        assert table.iloc[1, -1] == "no title"
