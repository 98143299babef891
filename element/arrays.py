"""Turn the arrays that users hold into the images and masks that the pipeline takes."""

import numpy as np
from numpy.typing import ArrayLike

from element.errors import InputError

MAX_PIXELS = 100_000_000


def check_size(height: int, width: int) -> None:
    """Refuse an image that is empty or past the size limit."""
    if height < 1 or width < 1:
        raise InputError("the image has no pixels")
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{width}×{height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels"
        )


def check_same_size(name: str, array: np.ndarray, other_name: str, other: np.ndarray) -> None:
    """Refuse two arrays that do not cover the same pixels."""
    (height, width), (other_height, other_width) = array.shape[:2], other.shape[:2]
    if (height, width) != (other_height, other_width):
        raise InputError(
            f"the {name} is {width}×{height} pixels, "
            f"but the {other_name} is {other_width}×{other_height}"
        )


def split_alpha(array: ArrayLike) -> tuple[np.ndarray, np.ndarray | None]:
    """Validate pixels; return their (H, W, 1 or 3) colours, and their alpha if it varies."""
    try:
        pixels = np.asarray(array)
    except ValueError:
        raise InputError("expected an array of pixels, not rows of unequal length") from None
    if pixels.dtype.kind not in "buif":
        found = pixels.dtype if isinstance(array, np.ndarray) else type(array).__name__
        advice = {"Label": "pass its `vessel`", "Segmentation": "pass its `mask`"}
        hint = advice.get(str(found), "read_image reads a file")
        raise InputError(f"expected an array of numbers, not {found}; {hint}")
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise InputError(
            f"expected the shape (height, width) or (height, width, 1 to 4 channels), not "
            f"{pixels.shape}: put channels last, and pass frames one at a time"
        )
    check_size(*pixels.shape[:2])
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("the pixels include NaN or infinity")
    if pixels.dtype.kind == "b":
        pixels = pixels * np.uint8(255)
    alpha = None
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() == alpha.max():
            alpha = None
    # The sample settles it for nearly every colour image.
    if pixels.shape[2] == 3 and _is_grey(pixels[::16, ::16]) and _is_grey(pixels):
        pixels = pixels[..., :1]
    return pixels, alpha


def _is_grey(pixels: np.ndarray) -> bool:
    return all(np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2))


def as_image(array: ArrayLike) -> np.ndarray:
    """Validate an image and bring it to a form that the pipeline takes.

    Alpha is dropped, grey stored as RGB becomes grey, and negative values are shifted up.

    Parameters
    ----------
    array : array_like of shape (H, W) or (H, W, 1 to 4)
        Grey or RGB pixels of any real type, with or without alpha.

    Returns
    -------
    ndarray of shape (H, W) or (H, W, 3)
        Contiguous, non-negative uint8, uint16 or float32. May share memory with `array`.
    """
    pixels, alpha = split_alpha(array)
    if alpha is not None:
        # A cut-out's surround is one arbitrary colour, often white; the pipeline expects black.
        hidden = pixels[alpha == 0]
        if (hidden == hidden[:1]).all():
            pixels = pixels * (alpha != 0)[..., None]
    dtype: type = pixels.dtype.type
    if dtype not in (np.uint8, np.uint16):
        low, high = min(float(pixels.min()), 0), float(pixels.max())
        if high - low > float(np.finfo(np.float32).max):
            raise InputError("the pixel values are too large for an image")
        if pixels.dtype.kind == "f" or high - low > 65535:
            dtype = np.float32
        else:
            dtype = np.uint8 if high - low <= 255 else np.uint16
        if low < 0:
            pixels = pixels.astype(np.float64) - low
    # Writable, or Numba would compile every kernel again for read-only arrays.
    return np.require(pixels[..., 0] if pixels.shape[2] == 1 else pixels, dtype, ["C", "W"])


def strongest_channel(pixels: np.ndarray) -> np.ndarray:
    """Return ``pixels.max(axis=2)``, many times faster."""
    strongest = pixels[..., 0]
    for channel in range(1, pixels.shape[2]):
        strongest = np.maximum(strongest, pixels[..., channel])
    return strongest


def is_two_valued(image: np.ndarray) -> bool:
    """Tell whether an image has exactly two colours, as labels do and photographs do not."""
    pixels = np.atleast_3d(image)
    if len(np.unique(pixels[::16, ::16, 0])) > 2:
        return False
    others = pixels[strongest_channel(pixels != pixels[0, 0])]
    return len(others) > 0 and bool((others == others[0]).all())


def find_paint(strength: np.ndarray) -> tuple[np.ndarray, bool]:
    """Separate paint from canvas, given how far each pixel is from the canvas's colour.

    Returns the painted pixels, and whether their values are exact: free of noise and soft edges.
    """
    peak = strength.max()
    painted = strength > 0
    shades = strength[painted & (strength != peak)]
    n_shades = len(np.unique(shades)) if len(shades) else 0
    if n_shades <= 2 and not (shades > 0.95 * peak).any():  # 254 beside 255 is noise
        return painted, True

    import cv2

    # Noise is faint and soft edges hug full paint. Any other shade means something.
    near_full = cv2.dilate((strength >= 0.75 * peak).view(np.uint8), np.ones((5, 5), np.uint8))
    unexplained = np.count_nonzero((strength > 0.15 * peak) & (near_full == 0))
    over_half = strength > peak / 2
    if unexplained <= 0.2 * np.count_nonzero(over_half):
        return over_half, False
    if n_shades <= 6:
        return painted, True
    raise InputError(
        "it has many shades, where a label or mask has a few: are the image and its label in "
        "the wrong order? If it is a blurred label or a probability map, threshold it first"
    )


def as_mask(array: ArrayLike) -> np.ndarray:
    """Read a field-of-view, region or seed mask, in which white is inside and black outside.

    Parameters
    ----------
    array : array_like of shape (H, W) or (H, W, 1 to 4)
        Any colour but the darkest counts as white. Transparent counts as black.

    Returns
    -------
    ndarray of bool, shape (H, W)
    """
    pixels, alpha = split_alpha(array)
    # All channels count: an overexposed photograph's red alone can pass for a mask.
    brightness = pixels[..., 0] if pixels.shape[2] == 1 else pixels @ np.ones(3, np.float32)
    if brightness.dtype.kind == "i":
        brightness = brightness.astype(np.float32)  # or its range could overflow
    if alpha is not None:
        brightness = brightness * (alpha > alpha.max() / 2)
        if not brightness.any():
            raise InputError(
                "black paint on a transparent layer could mean inside or outside: "
                "paint the inside white"
            )
    darkest = brightness.min()
    inside = brightness > 0 if darkest == brightness.max() else find_paint(brightness - darkest)[0]
    return np.ascontiguousarray(inside)


def as_probability(array: ArrayLike) -> np.ndarray:
    """Read a probability map: 0 to 1, or the whole range of 8 or 16 bits. Returns float32."""
    pixels, _ = split_alpha(array)
    if pixels.shape[2] != 1:
        raise InputError("a probability map is grey, but this one has colours")
    full = np.iinfo(pixels.dtype).max if pixels.dtype.type in (np.uint8, np.uint16) else 1
    low, high = pixels.min(), pixels.max()
    if low < 0 or high > full:
        raise InputError(
            f"a probability map runs from 0 to 1, or is 8- or 16-bit; this one holds "
            f"{pixels.dtype} values from {low:g} to {high:g}"
        )
    # Whole numbers that stop at 1 are a mask.
    return np.ascontiguousarray(pixels[..., 0] / np.float32(full if high > 1 else 1), np.float32)
