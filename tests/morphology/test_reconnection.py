from dataclasses import replace

import cv2
import numpy as np
import pytest

from element import InputError, Model, clean, make_phantom, measure, reconnect
from element.morphology import reconnection
from element.morphology.reconnection import draw_bridges, find_bridges


def bars(*lines, width=4, angle=0, zoom=1):
    """Square-ended bars (x1, y1, x2, y2[, width]) about the centre, turned and enlarged."""
    rows, columns = (np.indices((240 * zoom,) * 2) + 0.5) / zoom - 120.2
    grid = (columns + 1j * rows) * np.exp(-1j * np.radians(angle))
    mask = np.zeros(grid.shape, bool)
    for x1, y1, x2, y2, *own in lines:
        span = complex(x2 - x1, y2 - y1)
        local = (grid - complex(x1, y1)) / (span / abs(span))
        along = (local.real >= 0) & (local.real <= abs(span))
        mask |= along & (abs(local.imag) <= (own or [width])[0] / 2)
    return mask


def pieces(mask):
    return cv2.connectedComponents(mask.view(np.uint8))[0] - 1


def cut(gap, **options):
    return bars((-100, 0, 20, 0), (20 + gap, 0, 100, 0), **options)


@pytest.mark.parametrize("angle", range(0, 180, 25))
@pytest.mark.parametrize(("width", "zoom"), [(3, 1), (4, 1), (7, 1), (4, 4)])
def test_a_cut_vessel_is_mended_at_its_own_width(width, zoom, angle):
    options = {"width": width, "angle": angle, "zoom": zoom}
    broken, whole = cut(1.25 * width, **options), cut(0, **options)
    mended = reconnect(broken)
    assert (pieces(broken), pieces(mended)) == (2, 1)
    assert (mended >= broken).all()
    assert (mended & ~broken).sum() == pytest.approx((whole & ~broken).sum(), rel=0.45)
    astray = cv2.distanceTransform((~whole).view(np.uint8), cv2.DIST_L2, 5)[mended].max()
    assert astray <= 1 + width * zoom / 4
    assert len(measure(mended).segments) == 1


@pytest.mark.parametrize("slope", [0, 40, 80])
def test_a_branch_joins_its_parents_side(slope):
    assert pieces(reconnect(bars((-100, 0, 100, 0, 6), (0, 6, slope, 70, 3)))) == 1


@pytest.mark.parametrize("angle", range(0, 180, 20))
@pytest.mark.parametrize("apart", [6, 7, 9])
def test_parallel_neighbours_stay_apart_even_if_the_map_is_high_between(apart, angle):
    mask = bars((-100, 0, 100, 0), (-50, apart, 50, apart), angle=angle)
    assert pieces(mask) == 2
    assert (reconnect(mask, probability=np.where(mask, 1, 0.45)) == mask).all()


@pytest.mark.parametrize(
    "mask",
    [
        cut(30),
        bars((-100, 0, 0, 0), (6, 14, 90, 14)),
        bars((-100, 0, 100, 0, 1.2), (0, 12, 0, 80, 10)),
        np.zeros((5, 5), bool),
        np.ones((1, 1), bool),
        np.eye(9, dtype=bool),
    ],
    ids=["far", "out of line", "stout into thin", "empty", "full", "one piece"],
)
def test_nothing_is_added(mask):
    assert (reconnect(mask) == mask).all()
    assert (reconnect(mask, image=np.ones(mask.shape)) == mask).all()


@pytest.mark.parametrize("full", [1.0, np.uint8(255), np.uint16(65535)])
def test_a_faint_trace_in_the_map_carries_a_bridge_further(full):
    mask = cut(22)
    traced = (np.maximum(mask, 0.35 * cut(0)) * full).astype(type(full))
    assert pieces(reconnect(mask, probability=mask * full)) == 2
    assert pieces(reconnect(mask, probability=traced)) == 1


def test_the_bridge_follows_the_map_to_the_right_vessel():
    mask = bars((-100, -9, 0, -9), (-100, 9, 0, 9), (-100, -9, -100, 9), (16, 0, 90, 0))
    for side in (-1, 1):
        trace = bars((18, 0, -1, 9 * side))
        added = reconnect(mask, probability=np.maximum(mask, 0.4 * trace)) & ~mask
        assert added.any() and (added & trace).sum() >= 0.7 * added.sum()


@pytest.mark.parametrize("contrast", [-60, 60])
def test_a_vessel_in_the_image_carries_a_bridge_further(contrast):
    mask = cut(13)
    assert pieces(reconnect(mask, image=128 + contrast * mask)) == 2
    assert pieces(reconnect(mask, image=128 + contrast * cut(0))) == 1


def test_no_bridge_leaves_the_field_of_view():
    mask = cut(6)
    assert (reconnect(mask, fov=~bars((23, -50, 23, 50, 2))) == mask).all()


@pytest.mark.parametrize("angle", [10, 45, 70])
@pytest.mark.parametrize("zoom", [2, 5])
def test_a_bridge_survives_enlargement(zoom, angle):
    small, large = (cut(3, width=2, angle=angle, zoom=z) for z in (1, zoom))
    bridges = find_bridges(small, small.astype(np.float32), np.ones_like(small))
    draw_bridges(large, bridges, np.ones_like(large), found_at=small.shape)
    assert pieces(large) == 1


@pytest.mark.parametrize("seed", range(10))
def test_on_clutter_it_only_joins_and_stays_inside(seed):
    random = np.random.default_rng(seed)
    noise = cv2.GaussianBlur(random.random(random.integers(40, 120, 2)), (0, 0), 1.2)
    fov = np.ones(noise.shape, bool)
    fov[:, 20:24] = False
    mask = np.asfortranarray((noise > np.quantile(noise, 0.7)) & fov)
    before, joined = mask.copy(), reconnect(mask, probability=noise, fov=fov)
    assert (mask == before).all() and (mask <= joined).all() and (joined <= fov).all()
    assert pieces(joined) < pieces(before)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"probability": np.zeros((3, 3))}, "3×3"),
        ({"image": np.zeros((3, 3))}, "3×3"),
        ({"fov": np.ones((3, 3))}, "3×3"),
        ({"probability": np.full((240, 240), -2.0)}, "from 0 to 1"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(InputError, match=words):
        reconnect(cut(6), **options)


@pytest.mark.parametrize("zoom", [1, 3])
def test_the_pipeline_reconnects_before_it_cleans(zoom):
    image = cv2.resize(make_phantom()[0], None, None, zoom, zoom, cv2.INTER_CUBIC)
    retina = cv2.medianBlur(image, 30 * zoom + 1)
    for number, column in enumerate(range(30, image.shape[1] // zoom, 30)):
        strip = np.s_[:, column * zoom : (column + 5 + number % 5) * zoom]
        image[strip] = retina[strip]
    model = Model.bundled()
    plain = replace(model, settings=replace(model.settings, reconnect=False))
    without, joined = (m.segment(image, min_area_fraction=0).mask for m in (plain, model))
    assert (joined >= without).all() and pieces(joined) < pieces(without)
    assert (model.segment(image, min_area_fraction=0.3).mask == clean(joined, 0.3)).all()


def test_blobs_do_not_widen_the_search_without_bound(monkeypatch):
    """The work grows with the cube of the longest bridge that is tried."""
    blobs, longest, search = np.zeros((700, 1500), bool), [], reconnection._cheapest_arc
    blobs[100:600, 20:730] = blobs[150:550, 760:1480] = True

    def recording(*arguments):
        longest.append(len(arguments[-1]))
        return search(*arguments)

    monkeypatch.setattr(reconnection, "_cheapest_arc", recording)
    assert reconnect(blobs)[blobs].all()
    assert 0 < max(longest) < 700  # ten of their own widths would be over 3000
