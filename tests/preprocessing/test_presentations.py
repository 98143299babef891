"""What is drawn on an image, or around it, leaves its vessels as they were."""

import cv2
import numpy as np
import pytest

import element
from element.preprocessing.ink import _in_the_same_ink
from element.preprocessing.marks import find_marks
from element.preprocessing.retina import inspect_image
from element.quality.verdict import LASHES
from element.runtime.threads import threads
from harness import lookalikes
from harness.datasets import find_dataset
from harness.drawings import as_jpeg, inked, random_figure, random_ink, random_lashes
from harness.presentations import PRESENTATIONS

KINDS = ("colour", "infra-red", "angiogram")


def segment(image):
    return element.Model.bundled().segment(image, n_jobs=1)


def make_eye(kind):
    image, label = element.make_phantom((440, 440), seed=4)
    if kind == "colour":
        return image, label
    if kind == "infra-red":  # no border
        return image[70:-70, 70:-70, 1], label[70:-70, 70:-70]
    return (2 * (140 - image[..., 1].clip(30, 135)) + 20) * image.any(axis=2), label


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", [name for name in PRESENTATIONS if name != "Lashes"])
def test_a_presentation_gives_the_clean_result(kind, name):
    image, label = make_eye(kind)
    staged, window = PRESENTATIONS[name](image, np.random.default_rng(1))
    clean, result = segment(image), segment(staged)
    assert result.polarity == clean.polarity == ("bright" if kind == "angiogram" else "dark")
    assert element.dice(result.fov[window], clean.fov) > 0.99
    assert element.dice(result.mask[window], label) > element.dice(clean.mask, label) - 0.02
    density = clean.mask[clean.fov].mean()
    assert result.mask[result.fov].mean() == pytest.approx(density, rel=0.05)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ink", [(0, 255, 0), (255, 255, 255), (0, 0, 0), (237, 28, 36)], ids=str)
def test_a_line_is_no_vessel(kind, ink):
    image, label = make_eye(kind)
    line = cv2.line(np.zeros(label.shape, np.uint8), (50, 120), (270, 190), 1, 2).view(bool)
    drawn = np.where(line[..., None], np.uint8(ink), np.atleast_3d(image))
    off_vessels = cv2.dilate(label.view(np.uint8), np.ones((7, 7))) == 0
    assert segment(drawn).mask[line & off_vessels].mean() < 0.05


@pytest.mark.parametrize("kind", KINDS[:2])
def test_lashes_are_no_vessels(kind):
    image, label = make_eye(kind)
    staged = PRESENTATIONS["Lashes"](image, np.random.default_rng(1))[0]
    shaded, mask = staged[..., 0] < 0.7 * np.atleast_3d(image)[..., 0], segment(staged).mask
    assert mask[shaded & ~label].mean() < 0.05
    assert element.dice(mask[150:], label[150:]) > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_vein_far_from_the_lashes_is_not_painted_out_with_them(data, seed):
    image = find_dataset(data, "IOSTAR").development[1].read_image()
    staged = PRESENTATIONS["Lashes"](image, np.random.default_rng(seed))[0]
    clean, shaded = (np.array_split(segment(one).mask, 2)[1] for one in (image, staged))
    assert shaded[clean].mean() > 0.93


@pytest.mark.parametrize("kind", KINDS)
def test_a_white_hairline_in_a_jpeg_is_found(kind):
    image = make_eye(kind)[0].copy()
    fov = element.find_fov(image)
    cv2.line(image, (60, 200), (280, 240), (255, 255, 255), 1, cv2.LINE_AA)
    assert find_marks(as_jpeg(image, 95), fov, 255).pixels[220, 170]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_figure_is_found_and_little_else(seed):
    random = np.random.default_rng(seed)
    image = element.make_phantom((400, 400), seed)[0]
    fov = image.any(axis=2)
    assert find_marks(image, fov, 255) is None
    cover = random_figure(fov.shape, random.integers(1, 4), random)
    marks = find_marks(inked(image, cover, random_ink(random)), fov, 255).pixels
    assert marks[fov & (cover > 0.5)].mean() > 0.85
    assert cv2.dilate(cover, np.ones((11, 11)))[marks].astype(bool).mean() > 0.95


def test_a_dense_grid_does_not_pass_for_the_images_own_sharpness():
    image = make_eye("colour")[0]
    fov, grid = image.any(axis=2), np.zeros(image.shape[:2], np.uint8)
    for radius in (20, 65, 130):
        cv2.circle(grid, (220, 220), radius, 1, 2)
    image[grid > 0] = 0
    assert find_marks(image, fov, 255).pixels[grid > 0].mean() > 0.95


def test_unbroken_white_is_ink_among_speckled_white_vessels():
    label = make_eye("infra-red")[1]
    flow = lookalikes.oct_angiogram(label, np.float32(label), np.random.default_rng(2))
    saturated, image = (cv2.convertScaleAbs(flow.clip(0), alpha=gain) for gain in (1, 0.6))
    fov, ring = np.ones_like(label), cv2.circle(np.zeros_like(image), (90, 200), 60, 1, 2) > 0
    assert find_marks(saturated, fov, 255) is None
    image[ring] = 255
    assert find_marks(image, fov, 255).pixels[ring].mean() > 0.9


def test_a_hairline_is_followed_where_the_retina_has_nearly_its_colour():
    image = make_eye("colour")[0].astype(np.float32)
    image *= 1 + np.linspace(0, 1, 440)[:, None] * (0.3, -0.3, -0.3)
    image, line = cv2.convertScaleAbs(image), np.zeros((440, 440), np.float32)
    cv2.ellipse(line, (220, 220), (150, 90), 20, 0, 360, 1)
    marks = find_marks(inked(image, line, np.array([237, 28, 36])), image.any(axis=2), 255)
    assert marks.pixels[line > 0].mean() > 0.995


@pytest.mark.parametrize(("kind", "shade"), [("infra-red", 0), ("angiogram", 255)])
def test_vessels_are_not_followed_as_hairlines_of_black_or_white_ink(kind, shade):
    grey = make_eye(kind)[0].copy()
    line, thin = np.zeros((2, *grey.shape), bool)
    line[100:103, 60:240] = thin[103:220, 150] = True
    grey[thin] = (grey[thin] + np.float32(shade)) / 2
    drawn = np.where(line[..., None], np.uint8(shade), np.dstack([grey] * 3))
    assert not _in_the_same_ink(drawn, line)[110:220, 150].any()


def test_a_figures_panels_have_the_width_of_one():
    image = make_eye("infra-red")[0][:200, :220]
    figure = PRESENTATIONS["Figure"](image, np.random.default_rng(1))[0]
    assert inspect_image(figure).vessel_width == pytest.approx(
        inspect_image(image).vessel_width, rel=0.002
    )


def test_a_dense_fringe_is_flagged():
    image = make_eye("colour")[0]
    cover = np.max([random_lashes(440, np.random.default_rng(seed)) for seed in range(3)], axis=0)
    assert segment((image * (1 - 0.8 * cover[..., None])).astype(np.uint8)).flags == (LASHES,)


def test_threads_do_not_change_what_inspection_finds():
    image = PRESENTATIONS["Scan line"](make_eye("colour")[0], np.random.default_rng(1))[0]
    with threads(2) as parallel_map:
        one, two = inspect_image(image), inspect_image(image, parallel_map=parallel_map)
    assert np.array_equal(one.grey, two.grey) and one.vessel_width == two.vessel_width


def test_the_inside_of_a_wide_arrow_head_is_ink():
    image = make_eye("infra-red")[0].copy()
    head = cv2.fillPoly(np.zeros_like(image), [np.array([(90, 90), (130, 100), (100, 130)])], 1) > 0
    image[head] = 255
    assert find_marks(image, np.ones_like(head), 255).pixels[head].all()


@pytest.mark.parametrize("kind", KINDS)
def test_a_slides_gradient_is_no_field_of_view(kind):
    image = make_eye(kind)[0]
    slide = np.tile(np.linspace((10, 20, 80), (40, 70, 170), 600)[:, None], (1, 800, 1))
    window = np.s_[100 : 100 + len(image), 60 : 60 + len(image)]
    slide[window] = np.atleast_3d(image)
    expected = np.zeros(slide.shape[:2], bool)
    expected[window] = element.find_fov(image)
    assert element.dice(element.find_fov(slide.astype(np.uint8)), expected) > 0.99


def test_four_fields_that_touch_leave_out_the_border_between_them():
    image = make_eye("colour")[0][20:-20, 20:-20]
    expected = np.tile(element.find_fov(image), (2, 2))
    assert element.dice(element.find_fov(np.tile(image, (2, 2, 1))), expected) > 0.99


def test_a_line_that_is_not_taken_for_ink_does_not_outvote_the_vessels():
    image = make_eye("infra-red")[0].copy()
    cv2.line(image, (0, 120), (299, 170), 230, 2)
    assert inspect_image(image).polarity == "dark"


@pytest.mark.parametrize("negative", [False, True])
def test_saturated_vessels_are_not_ink(negative):
    image, label = element.make_phantom((440, 440), seed=4)
    grey = 60 + cv2.GaussianBlur(label * np.float32(1), (0, 0), 0.6) * np.linspace(90, 330, 440)
    grey = grey.clip(0, 255).astype(np.uint8)
    assert find_marks(255 - grey if negative else grey, image.any(axis=2), 255) is None


def test_over_exposure_is_not_a_margin():
    image = make_eye("infra-red")[0]
    glaring = (image * np.linspace(1, 3.2, 300)).clip(0, 255).astype(np.uint8)
    assert (glaring[:, -30:] == 255).mean() > 0.8
    assert element.find_fov(glaring).all()


def test_a_field_may_fade_into_the_dark():
    image = element.make_phantom((600, 600))[0][140:-140, 110:-110]
    distance = np.hypot(*(np.indices(image.shape[:2]) - np.array([160, 260])[:, None, None]))
    light = np.clip((190 - distance) / 60, 0.04, 1)
    fov = element.find_fov((image * light[..., None]).astype(np.uint8))
    assert fov[light > 0.6].all()
    assert not fov[light < 0.15].any()


def test_awkward_real_images(data):
    folder = data / "awkward"
    if not folder.is_dir():
        pytest.skip("the data folder has no awkward images")
    assert inspect_image(element.read_image(folder / "hazy.jpg")).polarity == "dark"
    assert inspect_image(element.read_image(folder / "video/1.png")).lash_share
    assert not inspect_image(element.read_image(folder / "myopic-atrophy.png")).lash_share
    for number in range(1, 9):
        retina = inspect_image(element.read_image(folder / f"video/{number}.png"))
        assert retina.polarity == "dark"
        assert (
            element.dice(retina.fov, element.read_mask(folder / f"video/{number}_fov.png")) > 0.92
        )


@pytest.mark.parametrize("name", ["DRIVE", "IOSTAR", "RC-SLO", "RAVIR", "ROSSA"])
def test_real_clean_images_have_no_marks(data, name):
    for sample in find_dataset(data, name).development[:3]:
        image = sample.read_image()
        for version in (image, np.rot90(image), cv2.resize(image, None, fx=0.8, fy=0.8)):
            assert find_marks(version, element.find_fov(version), 255) is None, sample.name


def test_images_without_a_border_are_all_field_of_view(data):
    for name in ("RC-SLO", "RAVIR"):
        dataset = find_dataset(data, name)
        for sample in dataset.test:
            image = sample.read_image()
            lashed = PRESENTATIONS["Lashes"](image, np.random.default_rng(0))[0]
            for version in (image, image // 5, np.hstack([image, image]), lashed):
                assert element.find_fov(version).all(), sample.name


@pytest.mark.parametrize("seed", range(3))
def test_vessels_that_dim_all_colours_alike_are_no_lashes(seed):
    image = element.make_phantom((600, 600), seed)[0]
    assert find_marks(image, image.any(axis=2), 255) is None


def test_the_flat_patches_of_a_jpeg_are_no_paint():
    assert element.find_fov(as_jpeg(make_eye("infra-red")[0], 8)).all()
