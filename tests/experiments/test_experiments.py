import gzip
import io
import re
import shutil
from dataclasses import replace

import joblib
import numpy as np
import pytest
import typer
from PIL import Image
from scipy.ndimage import binary_dilation

import element
import reproduce
from element.settings import PRESETS
from harness import study as studies
from harness.datasets import find_dataset
from harness.study import BUNDLED, Recipe, Study
from image_files import save
from paper import audit, leak
from sections import ablation, widths

SHAPE = (112, 112)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Generated images, named as DRIVE, VAMPIRE and ROSSA name theirs."""
    root = tmp_path_factory.mktemp("data")
    for number, part in ((1, "test"), (2, "test"), (21, "training"), (22, "training")):
        image, label = element.make_phantom(SHAPE, number)
        save(root / f"DRIVE/{part}/images/{number:02}_{part}.tif", image)
        save(root / f"DRIVE/{part}/1st_manual/{number:02}_manual1.gif", label)
        save(root / f"DRIVE/{part}/mask/{number:02}_{part}_mask.gif", image.any(axis=2))
        if part == "test":
            save(root / f"DRIVE/test/2nd_manual/{number:02}_manual2.gif", label)
            save(root / f"published-masks/DRIVE/{number:02}_test.png", np.roll(label, 1, axis=0))
    for seed, (group, name) in enumerate((("AMD14", "AMD1.png"), ("GER7", "GER1.bmp"))):
        image, label = element.make_phantom(SHAPE, seed)
        angiogram = (200 - image[..., 1]) * image.any(axis=2)
        save(root / "VAMPIRE" / group / name, angiogram)
        save(root / "VAMPIRE" / f"{group}-GT" / f"{name[:4]}-GT.png", label)
        save(root / f"ROSSA/test/image/20{seed + 1}.png", angiogram)
        save(root / f"ROSSA/test/label/20{seed + 1}.png", label)
    return root


@pytest.fixture
def little_training(monkeypatch):
    """The real presets with fewer samples, in this process."""
    for name, settings in PRESETS.items():
        small = replace(
            settings,
            views=min(settings.views, 1),
            trees=min(settings.trees, 10),
            filter_samples=4000,
            forest_samples=3000,
        )
        monkeypatch.setitem(PRESETS, name, small)
    with joblib.parallel_config("sequential"):
        yield


def row(page, heading, start):
    """The cells of the first row after a heading that starts with these words."""
    line = re.search(rf"{re.escape(heading)}.*?\n\| {re.escape(start)} \|(.*?)\|\n", page, re.S)
    return [cell.strip() for cell in line[1].split("|")]


def test_the_page_is_made_from_a_data_folder_and_resumes(
    folder, tmp_path, monkeypatch, little_training
):
    names = ["headline", "method", "widths", "measures", "labelling", "robustness", "angiography"]
    names += ["transfer", "ablation", "tables", "curves", "audit", "leak", "quality", "steadiness"]
    options = {"section": names, "output": tmp_path / "page.md", "cache": tmp_path / "cache"}
    monkeypatch.setattr(reproduce, "fingerprint", lambda data: "same")
    monkeypatch.setattr(studies, "fingerprint", lambda data: "same")
    reproduce.main(folder, **options)
    page = options["output"].read_text("utf-8")

    assert page.startswith("# Results\n\n## Headline")
    drive = find_dataset(folder, "DRIVE")
    direct = [
        element.dice(element.segment(s.read_image()), s.read_truth(), s.read_fov())
        for s in drive.test
    ]
    assert row(page, "Headline", "Bundled model, no training")[0] == f"{np.mean(direct):.3f}"
    assert row(page, "Headline", "Second observer") == ["1.000", "–"]
    assert float(row(page, "Table VI: VAMPIRE", "`default` | FOV")[4]) > 0.7
    assert len(re.findall(r"STARE is absent.*https://", page)) == 1
    assert row(page, "Audit", "DRIVE | **published**")[-2:] == ["0", "0.0%"]
    assert "VAMPIRE" in (tmp_path / "curves-default.svg").read_text("utf-8")
    assert row(page, "Quality and flags", "DRIVE") == ["0 of 1 (0%)", "0 of 2 (0%)"]
    assert row(page, "Agreement", "DRIVE | Density")[-3:] == ["+0.0%", "0.0%", "1.00"]
    assert "nan" not in page.split()

    monkeypatch.setattr(studies, "train", None)
    monkeypatch.setattr(element.Model, "prepare", None)
    reproduce.main(folder, **options)
    assert options["output"].read_text("utf-8") == page


def test_work_is_shared_out_to_processes_and_remembered(folder, tmp_path, monkeypatch):
    study = Study(folder, tmp_path, tmp_path)
    jobs = [(BUNDLED, sample) for sample in study.datasets["DRIVE"].test]
    findings = study.map(audit.inspect_method, jobs)
    monkeypatch.setattr(element.Model, "prepare", None)
    assert findings == [study.remember(audit.inspect_method, *job) for job in jobs]
    assert findings[0] != findings[1]


@pytest.mark.parametrize("changed", ["code/growth.py", "code/bundled.element", "data/DRIVE/a.tif"])
def test_other_code_model_or_data_gets_another_cache(changed, tmp_path, monkeypatch):
    path = tmp_path / changed
    for name in ("code", "data/DRIVE"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.setattr(element, "__file__", str(tmp_path / "code" / "__init__.py"))
    caches = []
    for content in ("one", "another"):
        path.write_text(content)
        caches.append(Study(tmp_path / "data", tmp_path / "cache", tmp_path).memory.location)
    assert caches[0] != caches[1]


def test_a_quick_run_scores_development_images_and_is_only_printed(folder, tmp_path, capsys):
    assert [s.name for s in Study(folder, tmp_path, tmp_path, True).datasets["DRIVE"].test] == [
        "22"
    ]
    reproduce.main(folder, section=["method"], quick=True, cache=tmp_path)
    assert "Do not quote it" in capsys.readouterr().out
    with pytest.raises(typer.BadParameter, match="none of the data sets"):
        reproduce.main(folder / "DRIVE" / "test", cache=tmp_path)


def test_a_failed_section_is_marked_and_the_others_are_kept(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(reproduce.SECTIONS, "audit", lambda study: 1 / 0)
    with pytest.raises(typer.Exit):
        reproduce.main(folder, section=["audit", "method"], cache=tmp_path)
    assert "`audit` failed.**\n\n## Method" in capsys.readouterr().out


def test_stare_and_iostar_are_read_as_their_makers_give_them(tmp_path):
    image, label = element.make_phantom(SHAPE)
    for name in ("im0001", "im0002", "im0236"):
        for path, pixels in ((f"stare-images/{name}", image), (f"labels-ah/{name}.ah", label)):
            file, target = io.BytesIO(), tmp_path / "STARE" / f"{path}.ppm.gz"
            Image.fromarray(pixels).convert("RGB").save(file, "PPM")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(gzip.compress(file.getvalue()))
    (sample,) = find_dataset(tmp_path, "STARE").test
    assert (sample.read_image() == image).all()
    assert (sample.read_truth() == label).all()

    for name in ("STAR 01_OSC", "STAR 02_ODC"):
        for path in ("image/{}.jpg", "GT/{}_GT.tif", "mask/{}_Mask.tif", "AV_GT/{}_AV.tif"):
            save(tmp_path / "IOSTAR Vessel Segmentation Dataset" / path.format(name), image)
    (sample,) = find_dataset(tmp_path, "IOSTAR").test
    assert [path.parent.name for path in (sample.image, sample.truth, sample.fov)] == [
        *("image", "GT", "mask")
    ]
    shutil.rmtree(sample.truth.parent)
    with pytest.raises(element.InputError, match="https://"):
        find_dataset(tmp_path, "IOSTAR")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("DRIVE", (1, 20, 20)),
        ("STARE", (2, 18, 13)),
        ("CHASE_DB1", (3, 25, 20)),
        ("IOSTAR", (1, 23, 18)),
        ("RC-SLO", (3, 37, 31)),
        ("HRF", (1, 15, 15)),
        ("FIVES", (1, 21, 0)),
        ("ORVS", (1, 10, 5)),
        ("RAVIR", (1, 7, 4)),
    ],
)
def test_the_splits_of_the_real_sets(data, name, counts):
    dataset = find_dataset(data, name)
    assert tuple(map(len, (dataset.training, dataset.test, dataset.untouched))) == counts
    assert not set(dataset.training) & {*dataset.test, *dataset.development}


def test_the_ablation_leads_from_one_preset_to_the_other():
    steps = list(ablation.steps())
    assert steps[0][1:] == (PRESETS["paper"], False)
    assert [step[1:] for step in steps[-2:]] == [(PRESETS["default"], s) for s in (True, False)]


def test_the_intraclass_correlation_is_that_of_the_analysis_of_variance():
    truth = np.array([1.0, 2, 3])
    assert widths.icc(truth, truth) == 1
    assert widths.icc(truth + 1, truth) == pytest.approx(2 / 3)  # mean squares of 2, 1.5 and 0


def test_the_audit_counts_a_diagonal_neighbour_as_beside_a_vessel():
    truth, mask = np.zeros((2, 9, 9), bool)
    truth[4, 4] = mask[4, 4] = mask[5, 5] = mask[4, 2] = True
    assert audit.inspect(mask, truth) == (0.5, 2, 2, 1)


def thicker_and_cut(label):
    label = binary_dilation(label)
    label[len(label) // 2 :][: len(label) // 9] = False
    return label


@pytest.mark.parametrize(
    ("make_method", "is_honest"),
    [
        (lambda drive: Recipe(drive.training), True),
        (lambda drive: Recipe(drive.training, "paper"), True),
        (lambda drive: leak.Leaked(Recipe(drive.training, "paper")), False),
        (lambda drive: Recipe(drive.training + drive.test), False),
    ],
    ids=["default", "paper", "connectivity from the label", "trained on the test images"],
)
def test_an_honest_mask_does_not_depend_on_the_test_labels(
    make_method, is_honest, folder, tmp_path, little_training
):
    """The whole study runs twice, from finding the files on, with other labels on disk."""
    masks = []
    for name, redraw in (("true", np.asarray), ("other", thicker_and_cut)):
        data = shutil.copytree(folder / "DRIVE", tmp_path / name / "DRIVE").parent
        for path in data.glob("DRIVE/test/*_manual/*"):
            save(path, redraw(element.read_mask(path)))
        study = Study(data, tmp_path / "cache" / name, tmp_path)
        drive = study.datasets["DRIVE"]
        masks.append(make_method(drive).predict(study, drive.test[0])[0])
    assert element.dice(masks[0], element.make_phantom(SHAPE, 1)[1]) > 0.7  # empty ones would agree
    assert np.array_equal(*masks) == is_honest
