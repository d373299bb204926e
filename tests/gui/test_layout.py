import numpy as np
from helpers import blocks, image
from qtpy.QtCore import Qt
from qtpy.QtGui import QTextDocument


def shown(widget):
    """The options that can be reached, by group."""
    box, found = widget.settings_box, {}
    widget.fold.setChecked(True)
    for index in filter(box.tabs.isTabVisible, range(box.tabs.count())):
        box.tabs.setCurrentIndex(index)
        found[box.tabs.tabText(index)] = {each.name for each in box if each.visible}
    return found


def test_options_are_grouped_and_shown_where_they_apply(dock, drop):
    drop(blocks(code=4)[0], "bold.nii")
    widget = dock("DMoN clustering")
    groups = shown(widget)
    assert "loss" in groups["Method"] and max(map(len, groups.values())) <= 8
    assert not {"preprocess", "min_island", "joined", "fmriprep"} & set().union(*groups.values())
    widget.form.widgets["contiguous"].value = True
    drop(blocks(code=1)[0], "raw.nii")
    groups = shown(widget)
    assert "min_island" in groups["Map"] and {"preprocess", "joined"} <= groups["Run"]


def test_an_option_that_was_changed_is_never_hidden(dock, drop):
    drop(blocks(code=4)[0], "bold.nii")
    widget = dock()
    widget.form.widgets["preprocess"].value = False
    assert "preprocess" in shown(widget)["Run"]


def test_an_opened_map_lies_on_the_template_with_its_names(drop, viewer, views, tmp_path, qtbot):
    run, truth = blocks()
    bold = drop(run, "bold.nii")
    (tmp_path / "a_dseg.tsv").write_text("index\tname\n1\t<b>Visual\n2\tMotor\n3\tDefault\n")
    drop(image(truth.astype(np.int16)), "a_dseg.nii")
    qtbot.waitUntil(lambda: "MNI152 template" in viewer.layers and not bold.visible)
    legend = views().legend.text()
    assert "&lt;b&gt;Visual" in legend and "Default" in legend


def test_unfolded_options_cover_no_button(dock, qtbot):
    for name in "Group clustering", "Consensus clustering":
        widget = dock(name)
        widget.fold.setChecked(True)
        qtbot.wait(100)
        button = widget.jobs.run_button.native
        assert widget.native.childAt(button.mapTo(widget.native, button.rect().center())) is button


def test_the_legend_wraps_only_between_names_and_marks_a_cut(drop, views, tmp_path):
    name = " + ".join(f"Yeo-7-liberal {at}" for at in range(3))
    rows = "".join(f"{label}\t{name}\n" for label in (1, 2, 3))
    (tmp_path / "a_dseg.tsv").write_text(f"index\tname\n{rows}")
    drop(image(blocks()[1].astype(np.int16)), "a_dseg.nii")
    text = QTextDocument()
    text.setHtml(views().legend.text())
    text.setTextWidth(text.idealWidth() / 2)
    text.size()  # which lays it out
    plain, lines = text.toPlainText(), text.firstBlock().layout()
    starts = [plain[lines.lineAt(at).textStart() :].strip()[0] for at in range(lines.lineCount())]
    assert starts == ["■"] * 3 and plain.count("…") == 3


def test_unfolded_options_leave_the_spare_height_to_the_summary(dock, drop, qtbot):
    drop(blocks()[0], "bold.nii")
    widget = dock()
    qtbot.mouseClick(widget.fold, Qt.MouseButton.LeftButton)
    tabs, area = widget.settings_box.tabs, widget.fold.area
    for index in filter(tabs.isTabVisible, range(tabs.count())):
        qtbot.mouseClick(tabs, Qt.MouseButton.LeftButton, pos=tabs.tabRect(index).center())
        qtbot.waitUntil(lambda: area.viewport().height() == area.widget().sizeHint().height())
        assert widget.jobs.status.native.height() > 100
