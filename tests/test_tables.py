import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import blocks, image, save

from napari_fmriclust import InputError, cluster, load
from napari_fmriclust.io.bids import find_companions
from napari_fmriclust.io.lookup import read_lookup, write_freesurfer_lut, write_fsleyes_lut
from napari_fmriclust.io.tables import read_table

NAMES = {1: "Vis", 2: "Précunéus", 3: "Default"}
COLORS = {1: "#ff0000", 2: "#003366", 3: "#ffff00"}
BIDS = "index\tname\tcolor\n3\tDefault\t#FFFF00\n1\tVis\t#ff0000\n2\tPrécunéus\t#003366\n"
FSL = (
    '<?xml version="1.0" encoding="ISO-8859-1"?>\n<atlas><header><name>A</name><type>{}</type>'
    '</header><data>\n<label index="{}" x="4">Vis</label><label index="{}">Précunéus</label>'
    '<label index="{}">Default</label></data></atlas>'
)
COLOURED = {
    "BIDS": BIDS,
    "semicolons and capitals": BIDS.replace("\t", ";").replace("index;name", "Index;NAME"),
    "padded": BIDS.replace("\t", " \t "),
    "titled": "My atlas\t\t\nversion 2\n\n" + BIDS.replace("\n", "\r\n"),
    "label for name": BIDS.replace("name", "label"),
    "decimals": BIDS.replace("\n1\t", "\n1.0\t"),
    "colour first": "color,index,name\n#ff0000,1,Vis\n#003366,2,Précunéus\nyellow,3,Default\n",
    "channels": "id,name,R,G,B\n1,Vis,255,0,0\n2,Précunéus,0,51,102\n3,Default,255,255,0\n",
    "FreeSurfer": "#No. Label Name R G B A\n0 Unknown 0 0 0 0\n\n1  Vis\t255 0 0 0\n"
    "2 Précunéus  0 51 102 0 # left\n3 Default 255 255 0 0\n",
    "Schaefer": "1\tVis\t255\t0\t0\t0\n2\tPrécunéus\t0\t51\t102\t0\n3\tDefault\t255\t255\t0\t0\n",
    "FSLeyes": "1 1.0 0 0 Vis\n3 1 1 0 Default\n2 0.0 0.2 0.4 Précunéus\n",
    "Workbench": "Vis\n1 255 0 0 255\nPrécunéus\n2 0 51 102 255\nDefault\n3 255 255 0 255\n",
    "ITK-SNAP": '0 0 0 0 0 0 0 "Clear Label"\n1 255 0 0 1 1 1 "Vis"\n'
    '2 0 51 102 1 1 1 "Précunéus"\n3 255 255 0 1 1 1 "Default"\n',
}
PLAIN = {
    "list": "Vis\nPrécunéus\nDefault\n",
    "list from the background": "Background\nVis\nPrécunéus\nDefault",
    "numbered": "2,Précunéus\n1,Vis\n3,Default\n",
    "MRIcron": "1 Vis 2001\n2 Précunéus 2002\n3 Default 2101\n",
    "FSL probabilistic": FSL.format("Probabalistic", 0, 1, 2),
    "FSL labels": FSL.format("Label", 1, 2, 3),
}


@pytest.fixture
def atlas(tmp_path):
    return save(image(blocks()[1]), tmp_path / "atlas.nii.gz")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("layout", [*COLOURED, *PLAIN])
def test_names_and_colours_of_each_layout(atlas, tmp_path, layout, encoding):
    (tmp_path / "names.txt").write_bytes((COLOURED | PLAIN)[layout].encode(encoding))
    found = load(atlas, tmp_path / "names.txt")
    assert (found.names, found.colors) == (NAMES, COLORS if layout in COLOURED else {})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("index\tname\n0\ta\n1\tb\n2\tc\n", "numbered from 0 to 2"),
        ("0 a 1 2 3 0\n1 b 1 2 3 0\n2 c 1 2 3 0\n", "numbered from 0 to 2"),
        (FSL.format("Label", 0, 1, 2), "numbered from 0 to 2"),
        ("index\tname\n1\ta\n1\tb\n", "two different rows for label 1"),
        ("index\tname\n1\ta\ntwo\tb\n", "Line 3 .* 'two'"),
        ("index,name\n1,a, left\n", "Line 2 .* more columns"),
        ('index\tname\n1\t"a\n2\tb\n3\tc\n', "Line 2 .* never closed"),
        ("index\tname\tcolor\n1\ta\t#12\n", "Line 2 .* colour"),
        ("1 a 1 2 3 0\n2 b 1 2\n3 c 1 2 3 0\n", "Line 2 .* like the others"),
        ("a\nb\n", "it has 2 lines"),
        ("<atlas>", "not an atlas's XML"),
        ("PK\3\4\0\0", "not plain text"),
    ],
    ids=range(12),
)
def test_bad_lookup_table_names_its_cause(atlas, tmp_path, content, cause):
    (tmp_path / "names.txt").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        load(atlas, tmp_path / "names.txt")


def test_a_list_keeps_names_that_look_like_rows(tmp_path):
    names = ["Frontal gyrus, anterior", "3rd ventricle", "Region 4 name"]
    (tmp_path / "a.txt").write_text("\n".join(names))
    assert list(read_lookup(tmp_path / "a.txt", [1, 2, 3]).names.values()) == names


def test_names_are_inherited_as_in_bids(tmp_path):
    labels = image(blocks()[1])
    for name, cell in {"dseg": "any", "desc-aseg_dseg": "aseg", "desc-yeo_dseg": "yeo"}.items():
        (tmp_path / f"{name}.tsv").write_text(f"index\tname\n1\t{cell}\n")
    (tmp_path / "dataset_description.json").write_text("{}")
    names = ["sub-1_desc-aseg_dseg", "sub-1_desc-other_dseg", "sub-1_desc-yeo_mask"]
    found = [load(save(labels, tmp_path / "sub-1" / "anat" / f"{at}.nii")).names for at in names]
    assert found == [{1: "aseg"}, {1: "any"}, {}]


def test_table_of_something_else_beside_an_atlas_is_pointed_out(atlas):
    atlas.with_name("atlas.tsv").write_text("onset\tduration\n0\t1\n")
    with pytest.warns(UserWarning, match="without names"):
        assert load(atlas).names == {}


@pytest.mark.parametrize(
    ("write", "space"), [(write_freesurfer_lut, "_"), (write_fsleyes_lut, " ")]
)
def test_written_lookup_tables_read_back(tmp_path, write, space):
    write(tmp_path / "lut", [(2, "Default\nmode", "#01fe80"), (17, "Vis", "#000000")])
    found = read_lookup(tmp_path / "lut", [2, 17])
    assert found.names == {2: f"Default{space}mode", 17: "Vis"}
    assert found.colors == {2: "#01fe80", 17: "#000000"}


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_confounds_from_a_spreadsheet(tmp_path, encoding):
    content = "Tête de sub-1;\r\n\r\nrot° ; csf\r\n0,5;-1,25\r\n1;2\r\n"
    (tmp_path / "a.csv").write_bytes(content.encode(encoding))
    table = read_table(tmp_path / "a.csv")
    assert (table.columns, table.values.tolist()) == (["rot°", "csf"], [[0.5, -1.25], [1, 2]])


def test_table_that_was_not_fetched(tmp_path):
    (tmp_path / "a.tsv").symlink_to(".git/annex/objects/absent")
    (tmp_path / "b.tsv").write_text("/annex/objects/MD5E-s1--0.tsv\n")
    for name in "a.tsv", "b.tsv":
        with pytest.raises(InputError, match="datalad get"):
            read_table(tmp_path / name)


def test_data_frame_with_numbered_columns_is_stored_whole(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((80, 2)))
    path = cluster(blocks()[0], confounds=table).save(tmp_path / "a.nii")[0]
    np.testing.assert_array_equal(load(path).confounds[0].values, table)


@pytest.mark.parametrize(("dtype", "highest"), [("u1", 7), ("u1", 200), ("i2", 14175)])
def test_labels_stored_as_scaled_integers(tmp_path, dtype, highest):
    labels = np.array([0, 1, 2, 3, highest - 1, highest, 0, 0], float).reshape(2, 2, 2)
    stored = image(labels)
    stored.set_data_dtype(dtype)
    np.testing.assert_array_equal(load(save(stored, tmp_path / "a.nii")).labels, labels)


def test_scaled_probabilities_are_not_labels(tmp_path):
    for highest in 1, 100:
        stored = image(np.linspace(0, highest, 512).reshape(8, 8, 8))
        stored.set_data_dtype("u1")
        with pytest.raises(InputError, match="not a label image"):
            load(save(stored, tmp_path / "a.nii"))


def test_confounds_with_a_title_or_a_column_of_remarks(tmp_path):
    path, numbers = tmp_path / "motion.par", np.arange(18.0).reshape(3, 6) / 8
    np.savetxt(path, numbers, header="My motion", comments="")
    np.testing.assert_array_equal(read_table(path).values, numbers)
    path.write_text("csf\tremarks\twm\n1.5\tmoved\t2\n2.5\t\t3\n")
    with pytest.warns(UserWarning, match="left out of motion.par: 'remarks'"):
        table = read_table(path)
    assert table.columns == ["csf", "wm"] and table.values.tolist() == [[1.5, 2], [2.5, 3]]


def test_row_that_lost_its_label_is_no_title(tmp_path):
    (tmp_path / "order.txt").write_text("n/a A 1 2 3 0\n2 B 4 5 6 0\n3 C 7 8 9 0\n")
    with pytest.raises(InputError, match=r"Line 1 .* does not start with a label"):
        read_lookup(tmp_path / "order.txt", [1, 2, 3])


def test_table_from_0_is_pointed_out_even_if_the_last_label_is_absent(tmp_path):
    (tmp_path / "a.tsv").write_text("index\tname\n0\tNuclear group\n1\tB\n2\tC\n")
    with pytest.raises(InputError, match="numbered from 0"):
        read_lookup(tmp_path / "a.tsv", [1, 2, 3])
    with pytest.warns(UserWarning, match="one too low"):
        read_lookup(tmp_path / "a.tsv", [1, 2])


def test_afni_header_that_does_not_place_its_voxels(tmp_path):
    source = Path(nib.__file__).parent / "tests" / "data" / "example4d+orig.HEAD"
    header = source.read_text().replace("IJK_TO_DICOM_REAL", "OTHER")
    (tmp_path / source.name).write_text(header)
    shutil.copy(source.with_suffix(".BRIK.gz"), tmp_path)
    with pytest.raises(InputError, match=r"no IJK_TO_DICOM_REAL .* 3dAFNItoNIFTI"):
        cluster(tmp_path / source.name)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.dtseries.nii", "hemi-L.func.gii", "lh.a.annot"])
@pytest.mark.parametrize("linked", [True, False])
def test_image_that_was_not_fetched(tmp_path, name, linked):
    if linked:
        (tmp_path / name).symlink_to(".git/annex/objects/MD5E-s1--0")
    else:
        (tmp_path / name).write_text("/annex/objects/MD5E-s1--0\n")
    for use in cluster, load:
        with pytest.raises(InputError, match="datalad get"):
            use(tmp_path / name)


def test_unfetched_data_of_a_header_pair(tmp_path):
    nib.save(blocks()[0], tmp_path / "run.img")
    (tmp_path / "run.img").unlink()
    (tmp_path / "run.img").symlink_to(".git/annex/objects/MD5E-s1--0")
    with pytest.raises(InputError, match=r"run\.img is a link"):
        cluster(tmp_path / "run.hdr")


def test_fsl_atlas_that_states_no_type_counts_from_0(atlas, tmp_path):
    (tmp_path / "a.xml").write_text(FSL.format("", 0, 1, 2).replace("<type></type>", ""), "latin-1")
    assert load(atlas, tmp_path / "a.xml").names == NAMES


def test_colours_without_names_are_not_taken_for_names(tmp_path):
    (table := tmp_path / "lut.txt").write_text("0  0 0 0 0\n1  255 0 0 0\n2  0 128 255 0\n")
    lookup = read_lookup(table, [1, 2])
    assert not lookup.names and lookup.colors == {1: "#ff0000", 2: "#0080ff"}


@pytest.mark.parametrize("prefix", ["", "s", "s6", "w", "sw"])
def test_fmripreps_run_under_spms_prefix_has_its_confounds_or_misses_them(tmp_path, prefix):
    (table := tmp_path / "sub-1_task-a_desc-confounds_timeseries.tsv").touch()
    found = find_companions(tmp_path / f"{prefix}sub-1_task-a_space-T1w_desc-preproc_bold.nii")
    assert found.confounds == (None if "w" in prefix else table)
    assert found.lacks_confounds == ("w" in prefix)
