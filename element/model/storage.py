"""The model file: a NumPy .npz archive of plain arrays, one of which is a JSON header."""

import hashlib
import io
import json
import os
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from element.anatomy.appearance import N_FEATURES
from element.classifiers import WHY_NOT_SAVED
from element.errors import InputError
from element.features import FEATURES
from element.features.perceptrons import Perceptron, Stage
from element.io.atomic import write_atomically
from element.preprocessing.scale import ImageScale
from element.segmentation.forest import Forest
from element.segmentation.parts import FittedParts
from element.settings import Settings

Digests = tuple[str, ...]  # of the training images

FORMAT_VERSION = 2
# The settings that format 1 does not name, and the values that it stands for.
_FORMAT_1_SETTINGS: dict[str, Any] = {
    "seed_share": 0.12,
    "second_look": False,
    "leaf_size": 1,
    "tree_share": 1.0,
    "centrelines": False,
    "edge_threshold": 0.45,
    "edge_tightening": 0.0,
}
MAX_BYTES = 100_000_000  # packed and unpacked
_MAX_HEADER_BYTES = 4_000_000
_FOREST_ARRAYS = ("roots", "feature", "child", "threshold", "value")


def write_model(
    model: FittedParts,
    training_images: Digests,
    path: str | os.PathLike[str],
    vein: Perceptron | None = None,
) -> None:
    """Save a model, whole or not at all."""
    arrays, buffer = _arrays(model, training_images, vein), io.BytesIO()
    np.savez_compressed(buffer, **arrays)  # type: ignore[arg-type]
    # What could not be opened again is refused now.
    _check_size(sum(array.nbytes + 128 for array in arrays.values()))
    write_atomically(path, buffer.getvalue())


def read_model(path: str | os.PathLike[str]) -> tuple[FittedParts, Digests, Perceptron | None]:
    """Load and validate a model."""
    try:
        _check_size(Path(path).stat().st_size)
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
            return _unpack(archive)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except _Refusal as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # damage can surface in zipfile, zlib, NumPy or json, as anything
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: not an ELEMENT model, or a damaged one ({cause})") from None


def fingerprint(
    model: FittedParts, training_images: Digests, vein: Perceptron | None = None
) -> str:
    """A digest of the contents, which unlike the file's bytes does not depend on zlib."""
    contents = hashlib.sha256()
    for array in _arrays(model, training_images, vein).values():
        contents.update(array.tobytes())
    return contents.hexdigest()[:12]


class _Refusal(InputError):
    """A file that may be sound, but that this release does not open."""


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise _Refusal(f"the model is past the limit of {MAX_BYTES // 10**6} MB")


def _arrays(
    model: FittedParts, training_images: Digests, vein: Perceptron | None = None
) -> dict[str, np.ndarray]:
    if not isinstance(model.forest, Forest):
        raise InputError(f"this model's classifier {WHY_NOT_SAVED}")
    # In the oldest format that can hold it, so that a model's fingerprint never changes.
    settings = {
        name: value
        for name, value in asdict(model.settings).items()
        if value != _FORMAT_1_SETTINGS.get(name)
    }
    sparse = [i for i, stage in enumerate(model.stages) if stage.is_sparse]
    is_format_2 = vein or sparse or model.usual_signs or settings.keys() & _FORMAT_1_SETTINGS
    header = {
        "format_version": 2 if is_format_2 else 1,
        "settings": settings,
        "feature_names": model.feature_names,
        "stage_layers": [len(stage.layers) for stage in model.stages],
        "camera": model.camera,
        "training_images": training_images,
    }
    if sparse:
        header["sparse_stages"] = sparse
    if model.usual_signs:
        header["usual_signs"] = model.usual_signs
    edge_layers = model.edge_filter.layers if model.edge_filter else ()
    if edge_layers:
        header["edge_layers"] = len(edge_layers)
    if vein:
        header["vein_layers"] = len(vein.layers)
    arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    arrays |= {f"forest_{name}": getattr(model.forest, name) for name in _FOREST_ARRAYS}
    arrays |= {f"vein_layer_{j}": layer for j, layer in enumerate(vein.layers if vein else ())}
    for i, stage in enumerate(model.stages):
        arrays[f"stage_{i}_taps"] = stage.taps
        arrays |= {f"stage_{i}_layer_{j}": layer for j, layer in enumerate(stage.layers)}
    return arrays | {f"edge_layer_{j}": layer for j, layer in enumerate(edge_layers)}


def _unpack(archive: zipfile.ZipFile) -> tuple[FittedParts, Digests, Perceptron | None]:
    def array(name: str, limit: int = MAX_BYTES) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            contents = io.BytesIO(member.read(limit))  # to its end, so that the checksum is tested
        return np.lib.format.read_array(contents, allow_pickle=False)

    header = json.loads(array("header", _MAX_HEADER_BYTES).tobytes())
    if header["format_version"] > FORMAT_VERSION:
        raise _Refusal(
            f"the model has format {header['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade element-vessels"
        )
    names = tuple(header["feature_names"])
    edge_layers = tuple(array(f"edge_layer_{j}") for j in range(header.get("edge_layers", 0)))
    model = FittedParts(
        settings=Settings(**_FORMAT_1_SETTINGS | header["settings"]),
        stages=tuple(
            Stage(
                array(f"stage_{i}_taps"),
                tuple(array(f"stage_{i}_layer_{j}") for j in range(n)),
                i in header.get("sparse_stages", ()),
            )
            for i, n in enumerate(header["stage_layers"])
        ),
        bank=tuple(name for name in names if name in FEATURES),
        forest=Forest(len(names), *(array(f"forest_{name}") for name in _FOREST_ARRAYS)),
        camera=None if header["camera"] is None else ImageScale(*header["camera"]),
        usual_signs={name: float(value) for name, value in header.get("usual_signs", {}).items()},
        edge_filter=Perceptron(edge_layers) if edge_layers else None,
    )
    if model.feature_names != names:
        raise ValueError("it names an unknown feature")
    vein_layers = tuple(array(f"vein_layer_{j}") for j in range(header.get("vein_layers", 0)))
    vein = Perceptron(vein_layers) if vein_layers else None
    if vein and vein.n_inputs != N_FEATURES:
        raise ValueError("its artery/vein filter has the wrong size")
    return model, tuple(map(str, header["training_images"])), vein
