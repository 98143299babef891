"""Learn the cascade of steered filters, stage by stage."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from element.features import steered
from element.features.perceptrons import Stage, apply_stage, open_pixels, sample
from element.features.steered import SteeredImage
from element.model import Model
from element.runtime.threads import ParallelMap
from element.settings import Settings
from element.training.crops import TrainingCrop, check_both_classes

_SCRATCH_RATE, _TUNING_RATE = 6e-3, 2e-3
_KEPT = 0.6  # of the base model's weights: one image alone would overrule the many behind them


def _taps(*grids: tuple[int, Sequence[float], Sequence[float]]) -> np.ndarray:
    """Each grid is a plane with distances across and along, taken on both sides."""
    taps = {
        (plane, u * flip_u + 0.0, v * flip_v + 0.0)
        for plane, across, along in grids
        for u, v, flip_u, flip_v in product(across, along, (1, -1), (1, -1))
    }
    return np.array(sorted(taps), np.float32)


_BACKGROUND = (
    (steered.NOISE, [0], [0]),
    (steered.CLUTTER, [0], [0]),
    (steered.SUPPORT, [6], [0]),
)
_SCREEN = _taps(
    (steered.SHARP, [0, 1], [0]),
    (steered.BLUR_1, [0, 2, 4], [0]),
    (steered.BLUR_1, [0], [3, 6]),
    (steered.BLUR_2, [0, 7], [0]),
    *_BACKGROUND[:2],
)
_CONTEXT = _taps(
    (steered.SHARP, [0, 1, 2], [0]),
    (steered.SHARP, [0, 1.5], [1.5]),
    (steered.BLUR_1, [0, 3, 4.5], [0]),
    (steered.BLUR_1, [0, 2.5], [4]),
    (steered.BLUR_2, [7, 11], [0]),
    (steered.BLUR_2, [0], [9]),
    (steered.BLUR_4, [0], [0]),
    (steered.BELIEF, [0, 1, 2, 4], [0]),
    (steered.BELIEF, [0], [2, 5]),
    (steered.BELIEF_1, [2], [4]),
    (steered.BELIEF_1, [0, 3], [8]),
    (steered.BELIEF_1, [0], [13]),
    (steered.BELIEF_4, [0, 10], [0]),
    (steered.BELIEF_4, [0], [17]),
    *_BACKGROUND,
)
_FINE = _taps(
    (steered.SHARP, [0], [3]),
    (steered.BLUR_1, [1.5], [0, 7]),
    (steered.BLUR_2, [5], [6]),
    (steered.BELIEF_1, [6], [5]),
    (steered.BELIEF_1, [7], [0]),
)
# Each stage's taps and hidden layers.
_DESIGN = ((_SCREEN, (16, 8)), (_CONTEXT, (32, 16)), (np.r_[_CONTEXT, _FINE], (32, 16)))


def training_effort(settings: Settings, base: Model | None) -> Settings:
    """Filters that have no base model to start from have more to learn, and get twice as much."""
    if base or not settings.filter_stages:
        return settings
    return replace(
        settings,
        views=2 * settings.views,
        filter_samples=2 * settings.filter_samples,
        filter_epochs=2 * settings.filter_epochs,
    )


def learn_filters(
    crops: Sequence[TrainingCrop],
    settings: Settings,
    base: Sequence[Stage] | None,
    random: np.random.Generator,
    parallel_map: ParallelMap,
    kept: float = _KEPT,
) -> tuple[Stage, ...]:
    """Learn each stage, from `base`'s if given, and leave its answer in every crop's `beliefs`."""
    stages: list[Stage] = []
    count = settings.filter_samples / len(crops)

    def advance(crop: TrainingCrop, taps: np.ndarray | None, random: np.random.Generator) -> tuple:
        """Apply the newest stage, then draw samples for the next while the planes are at hand."""
        image = SteeredImage(crop.working.image, crop.working.support)
        inside, beliefs = crop.working.inside, crop.beliefs
        if beliefs:
            image.believe(beliefs[-1])
        if stages:
            beliefs.append(np.empty_like(crop.coverage))
            apply_stage(stages[-1], image, inside, len(stages) - 1, beliefs[-1])
        if taps is None:
            return ()
        if stages:
            image.believe(beliefs[-1])
        pixels = open_pixels(image, inside, min(len(stages), 1))  # the settled ones teach too
        pixels = pixels[crop.draw(pixels, count, random)]
        return sample(taps, image, pixels), crop.answers(pixels, random)

    def advance_all(taps: np.ndarray | None) -> list[tuple]:
        jobs = zip(crops, [taps] * len(crops), random.spawn(len(crops)), strict=True)
        return list(parallel_map(lambda job: advance(*job), jobs))

    for index, (taps, hidden) in enumerate(_DESIGN[: settings.filter_stages]):
        start = base[index] if base else None
        taps = start.taps if start else taps
        samples, answers = (np.concatenate(part) for part in zip(*advance_all(taps), strict=True))
        known = start.layers if start else None
        layers = fit_layers(samples, answers, hidden, known, kept, settings, random)
        # Only the last stage's answer has to be sharp.
        is_sparse = index < settings.filter_stages - 1 and (start is None or start.is_sparse)
        stages.append(Stage(taps, layers, is_sparse))
    if stages:
        advance_all(None)
    return tuple(stages)


def fit_layers(
    samples: np.ndarray,
    answers: np.ndarray,
    hidden: tuple[int, ...],
    start: Sequence[np.ndarray] | None,
    kept: float,
    settings: Settings,
    random: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    """The layers of a perceptron, trained at a falling rate, with a share `kept` of `start`'s."""
    check_both_classes(answers)
    # Neighbouring taps are nearly equal; partly whitened, they train many times faster.
    mean = samples.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(samples[:: 1 + len(samples) // 20_000].T))
    whiten = ((axes / (variances + 0.003) ** 0.4) @ axes.T).astype(np.float32)
    samples = (samples - mean) @ whiten

    network = MLPClassifier(
        tuple(layer.shape[1] for layer in start[:-1]) if start else hidden,
        alpha=0.01,
        batch_size=min(512, len(samples)),
        max_iter=1,
        warm_start=True,
        random_state=np.random.RandomState(random.integers(2**32)),
    )
    if start:
        # This only allocates the weights. It insists on both classes, whatever the samples show.
        batch = samples[: network.batch_size]
        network.partial_fit(batch, np.arange(len(batch)) % 2 == 0, classes=[False, True])
        network.coefs_ = [layer[1:].copy() for layer in start]
        network.intercepts_ = [layer[0].copy() for layer in start]
        network.intercepts_[0] += mean @ network.coefs_[0]
        network.coefs_[0] = np.linalg.solve(whiten, network.coefs_[0])
    epochs = settings.filter_epochs
    rates = np.linspace(_TUNING_RATE if start else _SCRATCH_RATE, 0, epochs, endpoint=False)
    rates[-1] *= 0.4

    def run_epoch(rate: float) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.set_params(learning_rate_init=rate).fit(samples, answers)

    # scikit-learn swallows a Ctrl-C that arrives during `fit`. Only the main thread gets one.
    with ThreadPoolExecutor(1) as aside:
        for rate in rates:
            aside.submit(run_epoch, float(rate)).result()

    network.coefs_[0] = whiten @ network.coefs_[0]
    network.intercepts_[0] -= mean @ network.coefs_[0]
    layers = [np.vstack(pair) for pair in zip(network.intercepts_, network.coefs_, strict=True)]
    if start:
        layers = [new + kept * (old - new) for new, old in zip(layers, start, strict=True)]
    # Weights that decay to denormal numbers would slow every later run.
    return tuple(np.where(abs(layer) < 1e-6, 0, layer).astype(np.float32) for layer in layers)
