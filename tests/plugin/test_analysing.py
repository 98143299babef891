"""Analysing in the plugin, correcting the result, and stepping through a study."""

import csv
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import element
from commands import element as run_command
from commands import pixels
from element.inputs.artery_vein import ARTERY, COLOURS, VEIN
from element.phantom_eye import make_phantom_eye

EYE = make_phantom_eye(512, seed=1)


@pytest.fixture
def study(tmp_path):
    """A sound eye, between two that are flagged since they have no disc."""
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(EYE.image).save(photos / "b.png")
    for seed, name in enumerate("ac"):
        Image.fromarray(element.make_phantom((128, 128), seed)[0]).save(photos / f"{name}.png")

    def run():
        assert not run_command("analyse", photos, "-o", tmp_path / "study", "--jobs", "1")
        with (tmp_path / "study/measurements.csv").open(encoding="utf-8-sig") as file:
            return {row["mask"][0]: row for row in csv.DictReader(file)}

    return run


def kinds(viewer, name="b"):
    return viewer.layers[f"{name} arteries and veins"].data.copy()


def numbers(row):
    crae, crve, avr = (float(row[name]) for name in ("crae_px", "crve_px", "avr"))
    return f"CRAE {crae:.1f} px, CRVE {crve:.1f} px, AVR {avr:.3f}"


def on_a_trunk(kind):
    """The middle of the widest vessel of a kind in zone B."""
    from scipy.ndimage import distance_transform_edt

    rows, columns = np.indices(EYE.artery_vein.shape)
    in_ring = abs(abs(rows + 1j * columns - EYE.disc) / EYE.disc_diameter - 1.2) < 0.1
    depth = distance_transform_edt(EYE.artery_vein == kind) * in_ring
    return np.unravel_index(depth.argmax(), depth.shape)


def mouse(user, layer, *path, modifiers=()):
    """Press at the first point, move through the others, and let go."""
    from napari.utils import interactions
    from napari.utils._proxies import ReadOnlyWrapper

    steps = [("press", path[0]), *(("move", point) for point in path[1:]), ("release", path[-1])]
    for step, point in steps:
        event = SimpleNamespace(
            type=f"mouse_{step}",
            pos=np.array(point[::-1]),
            position=tuple(map(float, point)),
            modifiers=modifiers,
            button=1,
            is_dragging=step == "move",
        )
        getattr(interactions, f"mouse_{step}_callbacks")(layer, ReadOnlyWrapper(event))
    user.wait()


def test_corrections_go_back_to_the_study_whose_next_run_agrees(user, viewer, tmp_path, study):
    first = study()["b"]
    user.press("Open study…", "study")
    user.widget.study.flagged_only.setChecked(False)
    user.press("Next")
    assert user.widget.numbers.text() == numbers(first)
    assert np.array_equal(COLOURS[kinds(viewer)], pixels(tmp_path / "study/b_av.png"))
    assert [len(viewer.layers[f"b {name}"].data) for name in ("disc", "rings", "fovea")] == [
        1,
        3,
        1,
    ]

    user.paint("Background", np.argwhere(kinds(viewer))[:30])
    user.press("Turn")
    mouse(user, viewer.layers.selection.active, on_a_trunk(VEIN))
    turned = user.widget.numbers.text()
    user.press("Move disc")
    centre = np.array([EYE.disc.real, EYE.disc.imag])
    mouse(user, viewer.layers.selection.active, centre, centre + 1, centre + 9)
    corrected, text = kinds(viewer), user.widget.numbers.text()
    assert len({numbers(first), turned, text}) == 3

    user.press("Next")
    assert "Not saved: b" in user.widget.study.note.text()
    user.press("Previous")
    assert np.array_equal(kinds(viewer), corrected)
    user.press("Save to study")
    assert "Not saved" not in user.widget.study.note.text()
    row = study()["b"]
    assert (row["corrected"], numbers(row)) == ("yes", text)
    assert float(row["disc_row_px"]) - float(first["disc_row_px"]) == pytest.approx(8.5, abs=1)
    assert np.array_equal(COLOURS[corrected], pixels(tmp_path / "study/b_av.png"))
    assert np.array_equal(corrected > 0, pixels(tmp_path / "study/b_vessels.png") > 0)

    user.widget.bench.chosen.close()
    user.press("Open study…", "study")
    user.widget.study.flagged_only.setChecked(False)
    user.press("Next")
    assert user.widget.numbers.text() == text
    assert np.array_equal(kinds(viewer), corrected)
    Image.fromarray(COLOURS[EYE.artery_vein]).save(tmp_path / "study/b_av.png")
    user.press("Save to study")
    assert "was edited after" in user.errors()[0]


def test_a_click_turns_one_whole_vessel_and_a_second_turns_it_back(user, viewer, tmp_path):
    viewer.add_image(EYE.image, name="b")
    user.press("Analyse")
    before, layer, point = kinds(viewer), viewer.layers["b arteries and veins"], on_a_trunk(ARTERY)
    mouse(user, layer, (2, 2))
    mouse(user, layer, point, np.add(point, 20))  # a drag pans
    assert np.array_equal(kinds(viewer), before)
    mouse(user, layer, point)
    changed = kinds(viewer) != before
    assert kinds(viewer)[point] == VEIN
    assert np.mean(before[changed] == ARTERY) > 0.9
    assert 0.1 < changed.sum() / np.sum(before == ARTERY) < 0.4  # the widest of eight

    user.press("Save A/V label…", "av.png")
    assert "--artery-vein red,blue" in user.notes[-1].message
    label = element.read_label(tmp_path / "av.png", artery_vein=((255, 0, 0), (0, 0, 255)))
    assert np.array_equal(label.artery_vein == VEIN, kinds(viewer) == VEIN)
    mouse(user, layer, point)
    assert np.array_equal(kinds(viewer), before)
    mouse(user, layer, point, modifiers=("Shift",))
    assert 0 < np.sum(kinds(viewer) != before) < changed.sum() / 2

    user.widget.sliders["edge_threshold"].setValue(0.2)
    user.wait()
    assert kinds(viewer)[point] == VEIN
    assert np.count_nonzero(kinds(viewer)) > np.count_nonzero(before)


def test_a_disc_can_be_drawn_and_deleted_on_one_frame(user, viewer):
    viewer.add_image(np.stack([element.make_phantom((128, 128))[0]] * 2), name="two")
    viewer.dims.set_current_step(0, 1)
    user.press("Analyse")
    assert "no optic disc" in user.widget.numbers.text()
    user.press("Move disc")
    disc = viewer.layers.selection.active
    mouse(user, disc, (1, 50, 50), (1, 60, 60), (1, 80, 80))
    assert "no optic disc" not in user.widget.numbers.text()
    assert viewer.layers["two rings"].data[0][:-1].mean(axis=0) == pytest.approx([1, 65, 65], abs=1)
    disc.selected_data = {0}
    disc.remove_selected()
    user.wait()
    assert "no optic disc" in user.widget.numbers.text()
    viewer.dims.set_current_step(0, 0)
    assert not user.widget.numbers.text()


def test_stepping_visits_the_flagged_eyes_and_passes_a_lost_one(user, viewer, tmp_path, study):
    message = study()["a"]["message"]
    user.press("Open study…", "photos")
    user.press("Open study…", "study")
    assert user.widget.study.note.text() == f"1 of 2: a\n{message}"
    user.press("Next")
    assert [name for name in "abc" if name in viewer.layers] == ["c"]
    assert not user.widget.buttons["Next"].isEnabled()
    shutil.move(tmp_path / "photos/a.png", tmp_path)
    user.press("Previous")
    user.press("Next")
    assert "c" in viewer.layers
    for error, cause in zip(user.errors(), ("not a folder that", "no longer there"), strict=True):
        assert cause in error


def test_a_click_on_any_pixel_of_a_vessel_turns_it():
    from element.plugin.turning import VesselGraph

    analysis = element.analyse(EYE.image)
    graph = VesselGraph(EYE.image, analysis)
    for row, column in np.argwhere(analysis.mask)[::97]:
        assert graph.turned(analysis, complex(row, column), whole=False) is not None
    for outside in (0j, -5 - 5j, 900 + 900j):
        assert graph.turned(analysis, outside, whole=False) is None
