"""Train the model that ships with the package, on HRF 01–05 and FIVES.

python experiments/train_bundled.py DATA
"""

from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer
from threadpoolctl import threadpool_limits

import element
from element.morphology.cleaning import STRAY_FRACTION
from element.morphology.thinning import thin
from element.runtime.threads import threads
from element.training import train
from element.training.edges import learn_edge_filter
from element.training.examples import Examples
from element.training.targets import make_targets

BUNDLED = Path(__file__).parents[1] / "element" / "model" / "bundled.element"
# At this scale HRF's hairlines are out of reach, and fitting the thresholds would chase them.
SETTINGS = element.Settings(
    working_width=4.4,
    views=200,
    filter_samples=1_500_000,
    filter_epochs=6,
    forest_samples=400_000,
    gap_length=12,
    tree_depth=8,
    calibrate=False,
    min_area_fraction=STRAY_FRACTION,
)
# Chosen on the development images. The training images are finer than most, and so are worked on
# at a larger scale: training at a smaller width makes up for that.
CHOSEN = {"working_width": 4.8, "threshold": 0.57, "edge_threshold": 0.34, "edge_tightening": 0.7}


def reduced(image: np.ndarray, vessel: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """As a coarser camera would show it. Hairlines keep a width of one pixel."""
    image, share = (
        cv2.resize(part, None, None, factor, factor, cv2.INTER_AREA)
        for part in (image, vessel.astype(np.float32))
    )
    return image, (share > 0.5) | thin(share > 0.25)


def compressed(image: np.ndarray) -> np.ndarray:
    """Through WebP at about the working scale, and back to the label's size."""
    small = cv2.resize(image[..., ::-1], None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA)
    saved = cv2.imencode(".webp", small, [cv2.IMWRITE_WEBP_QUALITY, 85])[1]
    small = cv2.imdecode(saved, cv2.IMREAD_COLOR)[..., ::-1]
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_LANCZOS4)


def main(data: Path, output: Annotated[Path, typer.Option("--output", "-o")] = BUNDLED) -> None:
    """Train the bundled model from the data sets in the folder DATA."""
    hrf = sorted(data.glob("HRF/images/0[1-5]_*"))
    fives = sorted(data.glob("FIVES/images/*.png"))
    if not (hrf and fives):
        raise typer.BadParameter("it needs HRF/images and FIVES/images")
    labels = [data / "HRF/manual1" / f"{path.stem}.tif" for path in hrf]
    labels += [data / "FIVES/labels" / path.name for path in fives]
    images = [element.read_image(path) for path in hrf + fives]
    truths = [element.read_label(path).vessel for path in labels]
    originals = list(zip(images, truths, strict=True))
    factors = cycle((0.22, 0.26, 0.3, 0.4))
    coarse = [reduced(*pair, factor) for pair, factor in zip(originals, factors, strict=False)]
    # Each also comes as users often hold it: from a coarser camera, in grey, or compressed.
    pairs = originals + coarse
    pairs += [(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), truth) for image, truth in originals[::3]]
    pairs += [(compressed(image), truth) for image, truth in originals[1::3]]
    model = train(*zip(*pairs, strict=True), preset=SETTINGS, from_scratch=True)

    # FIVES is drawn wider than its vessels are, which shows only at its full size.
    exact = originals[: len(hrf)] + coarse
    examples = Examples(*zip(*exact, strict=True), None, None, "auto", None)
    with threads(None) as parallel_map, threadpool_limits(1, "blas"):
        targets = make_targets(examples, 1, model, None, parallel_map)
        random = np.random.default_rng(0)
        edges = learn_edge_filter(targets, len(exact), SETTINGS, None, random, parallel_map)
    # The limits of the quality were set with this model, so it needs no allowance for its images.
    model = replace(
        model, settings=replace(SETTINGS, **CHOSEN), edge_filter=edges, usual_signs=None
    )
    model.save(output)
    print(model)


if __name__ == "__main__":
    typer.run(main)
