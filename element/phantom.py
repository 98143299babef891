"""A generated fundus photograph with an exact label, for tests and trials."""

import cv2
import numpy as np


def make_phantom(
    shape: tuple[int, int] = (256, 256), seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a branching tree of dark vessels on a shaded, noisy disc.

    Returns
    -------
    image : (H, W, 3) ndarray of uint8
    label : (H, W) ndarray of bool
    """
    random = np.random.default_rng(seed)
    centre, radius, fine = np.array(shape[::-1]) / 2, 0.47 * min(shape), 4
    depth = np.zeros((shape[0] * fine, shape[1] * fine), np.uint8)
    root = centre + radius * random.uniform(-0.3, 0.3, 2)
    tips = [(root, turn * np.pi / 2 + random.uniform(0, 1), 6.0) for turn in range(4)]
    while tips:
        point, heading, width = tips.pop(0)
        for _ in range(max(2, round(radius * random.uniform(0.2, 0.4) / 4))):
            heading += random.normal(0, 0.13)
            start, point = point, point + 4 * np.array([np.cos(heading), np.sin(heading)])
            ends = (np.rint(end * fine).astype(int).tolist() for end in (start, point))
            cv2.line(depth, next(ends), next(ends), round(100 + 25 * width), round(width * fine))
        if width > 2:
            side = random.choice([-1, 1])
            tips += [
                (point, heading + 0.2 * side, 0.8 * width),
                (point, heading - 0.9 * side, 0.5 * width),
            ]

    def shrunk(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)

    rows, columns = np.indices(shape)
    distance = np.hypot(columns - centre[0], rows - centre[1]) / radius
    light = (1 - 0.35 * distance**2) * (1 - cv2.GaussianBlur(shrunk(depth), (0, 0), 0.7) / 800)
    image = light[..., None] * (220, 130, 60) + random.normal(0, 2, (*shape, 3))
    inside = distance < 1
    return (image.clip(0, 255) * inside[..., None]).astype(np.uint8), (
        shrunk(depth > 0) > 0.5
    ) & inside
