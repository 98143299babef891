"""Train the model that ships with the package, on HRF 01–05 and FIVES.

python experiments/train_bundled.py DATA
"""

from pathlib import Path
from typing import Annotated

import typer

import element

BUNDLED = Path(__file__).parents[1] / "element" / "bundled.element"
SETTINGS = element.Settings(
    views=300, filter_samples=3_000_000, filter_epochs=6, forest_samples=400_000
)


def main(data: Path, output: Annotated[Path, typer.Option("--output", "-o")] = BUNDLED) -> None:
    """Train the bundled model from the data sets in the folder DATA."""
    hrf = sorted(data.glob("HRF/images/0[1-5]_*"))
    fives = sorted(data.glob("FIVES/images/*.png"))
    if not (hrf and fives):
        raise typer.BadParameter("it needs HRF/images and FIVES/images")
    labels = [data / "HRF/manual1" / f"{path.stem}.tif" for path in hrf]
    labels += [data / "FIVES/labels" / path.name for path in fives]
    segmenter = element.Segmenter(SETTINGS, from_scratch=True).fit(
        [element.read_image(path) for path in hrf + fives],
        [element.read_label(path) for path in labels],
    )
    segmenter.save(output)
    print(segmenter.model_, segmenter.model_.feature_names, segmenter.model_.settings)


if __name__ == "__main__":
    typer.run(main)
