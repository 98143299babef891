"""Fit a judge of ink or of lashes, on HRF 01–05, FIVES, IDRiD and generated marks.

python experiments/train_marks.py DATA ink
python experiments/train_marks.py DATA lashes
"""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import typer
from sklearn.neural_network import MLPClassifier

import element
from element.features.perceptrons import Perceptron
from element.inputs.images import strongest_channel
from element.preprocessing.ink import INK
from element.preprocessing.lashes import LASHES, SIDE, lash_view
from element.preprocessing.stroke_patches import (
    describe,
    find_candidates,
)
from element.preprocessing.strokes import NO_DEPTH, follow_strokes, rim_margin
from harness import lookalikes
from harness.drawings import as_jpeg, inked, random_figure, random_ink, random_lashes

_SCENES = 2000  # in each round
_LOOKS = (
    lookalikes.photograph,
    lookalikes.infra_red,
    lookalikes.angiogram,
    lookalikes.oct_angiogram,
    lookalikes.diagram,
)
# Each judge sees most of the looks in which its marks resemble vessels.
_SHARES = {INK: (0.36, 0.14, 0.26, 0.16, 0.08), LASHES: (0.5, 0.34, 0.06, 0.02, 0.08)}
_HEIGHTS = (226, 280, 380, 520, 750, 1300)
_PENS = (1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6, 10)
_STROKE, _BESIDE, _SHARP, _ANY, _MISTAKEN = 60, 35, 50, 10, 80  # samples from each scene
# The learning rate in each epoch of each round. A round adds the mistakes of the one before.
_ROUNDS = ((3e-3,) * 4, (2e-3,) * 4, (1.5e-3,) * 3, (1e-3,) * 4 + (5e-4, 3e-4, 1e-4, 5e-5))

Source = tuple[np.ndarray, np.ndarray | None]


class Marked(NamedTuple):
    """A scene with marks and without, as a judge sees it."""

    drawn: np.ndarray
    clean: np.ndarray
    depth: np.ndarray
    cover: np.ndarray
    is_stroke: np.ndarray
    usual: np.ndarray  # the image that gives the context


def read_sources(data: Path) -> list[Source]:
    """Each photograph at a few sizes, with its vessels' cover if it has a label."""
    pairs = [
        (p, data / "HRF/manual1" / f"{p.stem}.tif") for p in data.glob("HRF/images/0[1-5]_*")
    ] + [(p, data / "FIVES/labels" / p.name) for p in data.glob("FIVES/images/*.png")]
    if not pairs:
        raise typer.BadParameter("it needs HRF/images and FIVES/images")
    sources: list[Source] = []
    for path, label in sorted(pairs):
        image, cover = element.read_image(path), element.read_mask(label) * np.uint8(255)
        sources += [(_shrunk(image, n), _shrunk(cover, n)) for n in _HEIGHTS]
    for path in sorted(data.glob("IDRiD/images/*"))[:140:2]:
        sources += [(_shrunk(element.read_image(path), n), None) for n in (226, 420, 712)]
    return sources


def _shrunk(image: np.ndarray, height: int) -> np.ndarray:
    factor = height / len(image)
    return cv2.resize(image, None, None, factor, factor, cv2.INTER_AREA)


def make_scene(
    sources: list[Source], shares: tuple[float, ...], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A clean RGB crop as some camera might show it, and its field of view."""
    look = random.choice(_LOOKS, p=shares)
    usable = [one for one in sources if one[1] is not None or look is lookalikes.photograph]
    fov = np.zeros(1, bool)
    while fov.mean() < 0.6:
        image, cover = usable[random.integers(len(usable))]
        top, left = random.integers(np.subtract(image.shape[:2], SIDE))
        crop = np.s_[top : top + SIDE, left : left + SIDE]
        fov = cv2.medianBlur(image[crop], 5)[..., 0] > 14
    cover = None if cover is None else cover[crop] / np.float32(255)
    scene = np.atleast_3d(look(np.float32(image[crop]), cover, random)).astype(np.float32)
    if random.random() < 0.3:  # sharpened by the camera
        smooth = np.atleast_3d(cv2.GaussianBlur(scene, (0, 0), random.uniform(0.8, 2.5)))
        scene += random.uniform(0.3, 1.5) * (scene - smooth)
    scene += random.exponential(2) * random.standard_normal(scene.shape, np.float32)
    if random.random() < 0.12:  # a negative
        scene = 255 - scene
    scene = np.broadcast_to(scene * fov[..., None], (SIDE, SIDE, 3))
    if random.random() < 0.2:  # the seam between two pictures
        scene, fov = (np.roll(part, SIDE // 3, axis=1) for part in (scene, fov))
    scene, fov = np.ascontiguousarray(scene.clip(0, 255), np.uint8), fov.view(np.uint8)
    if random.random() < 0.35:  # turned and enlarged, which rounds off saturated vessels
        centre, method = (SIDE / 2,) * 2, random.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])
        turn = cv2.getRotationMatrix2D(centre, random.uniform(0, 360), random.uniform(1, 1.8))
        scene, fov = (
            cv2.warpAffine(part, turn, fov.shape, None, method, cv2.BORDER_REFLECT)
            for part in (scene, fov)
        )
    return scene, fov.view(bool)


def _is_grey(scene: np.ndarray) -> bool:
    return bool(np.ptp(cv2.mean(scene)[:3]) < 2)


def with_ink(clean: np.ndarray, fov: np.ndarray, random: np.random.Generator) -> Marked:
    drawn, cover = clean, np.zeros(fov.shape, np.float32)
    is_grey = _is_grey(clean)
    for _ in range(3):
        figure, ink = random_figure(fov.shape, random.choice(_PENS), random), random_ink(random)
        if random.random() < 0.1:  # resized after drawing
            figure = cv2.GaussianBlur(figure, (0, 0), random.uniform(0.3, 0.6))
        if is_grey and random.random() < 0.2:  # the hard case, so it gets more examples
            ink = np.full(3, min(random.uniform(190, 330), 255))
        drawn, cover = inked(drawn, figure, ink), np.maximum(cover, figure)
    is_ink = (cover > 0.25) & (strongest_channel(cv2.absdiff(drawn, clean)) > 18)
    # The middle of a wide stroke looks like over-exposure. It is filled in from the edges.
    is_ink &= cv2.erode(is_ink.view(np.uint8), np.ones((7, 7))) == 0
    if random.random() < 0.5:
        quality = random.integers(55, 98)
        drawn, clean = as_jpeg(drawn, quality), as_jpeg(clean, quality)
    return Marked(drawn, clean, NO_DEPTH, cover, is_ink, clean)  # few images hold so much ink


def with_lashes(clean: np.ndarray, fov: np.ndarray, random: np.random.Generator) -> Marked:
    if random.random() < 0.4:  # red-free
        clean = np.repeat(clean[..., 1:2], 3, axis=2)
    cover, is_grey = random_lashes(SIDE, random), _is_grey(clean)
    shadow = cover * random.uniform(0.35 if is_grey else 0.12, 1)
    if random.random() < 0.15:  # far out of focus, a lid's lashes are a short, faint comb
        cover = random_lashes(SIDE, random, is_comb=True)
        shadow = cover * random.uniform(0.1, 0.5)
    if random.random() < 0.4:  # the lid dims and greys the retina behind its lashes
        lid = cv2.GaussianBlur(cover, (0, 0), SIDE / 15)[..., None]
        lid *= random.uniform(0.2, 0.8) / lid.max()
        clean = clean * (1 - lid) + lid * clean.mean() * random.uniform(0, 0.6)
    noise = random.normal(0, random.uniform(0, 1.5), (SIDE, SIDE, 1))
    (drawn, depth), (clean, _) = (
        lash_view((image + noise).clip(0, 255).astype(np.uint8), fov)
        for image in (clean * (1 - shadow[..., None]), clean)
    )
    cover /= cover.max()
    is_lash = (cover > 0.4) & (cv2.absdiff(drawn, clean)[..., 0] > (10 if is_grey else 4))
    return Marked(drawn, clean, depth, cover, is_lash, drawn)


def make_samples(
    marked: Marked, fov: np.ndarray, layers: tuple[np.ndarray, ...], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The features of some pixels, and whether each is in a stroke."""
    drawn, clean, depth, cover, is_stroke, usual = marked
    of_hairs = depth is not NO_DEPTH
    candidates, plain = find_candidates(clean, fov, rim_margin(fov), of_hairs)
    context = find_candidates(usual, fov, rim_margin(fov), of_hairs).context
    mistaken = np.zeros(fov.shape, np.int8)
    if layers:
        follow_strokes(clean, fov, depth, plain, Perceptron(layers), candidates[:600], mistaken)
    beside = (cv2.dilate(cover, np.ones((9, 9))) > 0.3) & (cover < 0.05)
    sharpness = strongest_channel(cv2.absdiff(clean, cv2.blur(clean, (5, 5)))) + np.float32(1)
    rows, labels = [], []
    for image, setting, weights, count, label in (
        (drawn, context, is_stroke / (cv2.blur(cover, (7, 7)) + 0.05), _STROKE, True),
        (drawn, context, beside, _BESIDE, False),
        (clean, plain, sharpness**3, _SHARP // 2, False),
        (drawn, context, sharpness**3 * (cover < 0.05), _SHARP // 2, False),
        (clean, plain, 1, _ANY, False),
        (clean, plain, np.maximum(mistaken, 0), _MISTAKEN, False),
    ):
        chances = np.ravel(weights * fov)
        possible = np.flatnonzero(chances > 0)
        if not len(possible):
            continue
        running = chances[possible].cumsum(dtype=float)
        draws = random.random(min(count, len(possible))) * running[-1]
        rows.append(describe(image, depth, setting, possible[running.searchsorted(draws)]))
        labels += [label] * len(draws)
    return np.concatenate(rows), np.array(labels)


def main(data: Path, marks: str) -> None:
    """Fit the judge of MARKS, which is ink or lashes, from the data sets in the folder DATA."""
    if marks not in (INK.name, LASHES.name):
        raise typer.BadParameter("MARKS must be ink or lashes")
    judge, mark = (INK, with_ink) if marks == INK.name else (LASHES, with_lashes)
    sources, random = read_sources(data), np.random.default_rng(0)
    if judge is LASHES:  # its thumbnail holds the whole field, or a good part of it
        sources = [one for one in sources if len(one[0]) < 4 * SIDE]
        sources += 3 * [one for one in sources if len(one[0]) == _HEIGHTS[0]]
    network = MLPClassifier((64, 32, 16), batch_size=512, alpha=3e-4, random_state=0)
    samples, layers = [], ()
    for rates in _ROUNDS:
        for _ in range(_SCENES):
            scene, fov = make_scene(sources, _SHARES[judge], random)
            samples.append(make_samples(mark(scene, fov, random), fov, layers, random))
        features, labels = map(np.concatenate, zip(*samples, strict=True))
        for rate in rates:
            network.set_params(learning_rate_init=rate)
            vars(network).pop("_optimizer", None)  # or it keeps the first rate
            network.partial_fit(features, labels, classes=[False, True])
        print(f"{len(labels)} samples, loss {network.loss_:.4f}", flush=True)
        layers = tuple(map(np.vstack, zip(network.intercepts_, network.coefs_, strict=True)))
    np.savez(judge.path, *layers)


if __name__ == "__main__":
    typer.run(main)
