"""From the signs to a quality from 0 to 1, and to flags that name the cause."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from element.quality.signs import Signs

NOT_A_RETINA = "not a retina, or unlike the model's training images: the mask is no vessel tree"
OVER_EXPOSED = "over-exposed: much of the field is clipped to white"
UNDER_EXPOSED = "under-exposed: the image is too dark to show its vessels well"
EARLY_FRAME = "early angiogram frame: dark, unfilled vessels lie beside the bright ones"
BLURRED = "blurred: vessels come out too wide, and thin ones are lost"
HAZY = "hazy: the vessels have little contrast"
NOISY = "noisy: thin vessels are lost in the grain"
COMPRESSED = "heavily compressed: JPEG blocks hide the thin vessels"
FLOOD = "flood: the model takes far too much of the image for vessel"
LASHES = "lashes cross the field: they hide vessels, or cannot be told from them"
SCRAPS = "the mask is in scraps, not a tree"
HIDDEN = "much of the field is hidden, or shows no vessels"
SPARSE = "implausibly low vessel density"
BLANK = "no vessels found: the image looks blank, or like noise"
TOO_MURKY = "no vessels found: too blurred or hazy, or unlike the model's training images"
NO_RETINA = "no vessels found: not a retina, or unlike the model's training images"


class Scale(NamedTuple):
    """Where a sign lies in a good image, and where the result starts to suffer."""

    sign: str
    good: float
    limit: float

    def severity(self, signs: Signs) -> float:
        """0 at `good` or better, and 1 at the limit."""
        return max((signs.get(self.sign, self.good) - self.good) / (self.limit - self.good), 0)


# The limits lie between the development images and their degraded copies.
_BLUR = Scale("blur", 0.33, 0.47)
_SMEAR = Scale("smear", 1.15, 1.68)
_STREAKS = Scale("alignment", 0.2, 0.46)  # of a whole tree: motion erases the vessels across it
_CONTRAST = Scale("contrast", 0.22, 0.125)
_VEILED_NOISE = Scale("contrast_to_noise", 60, 32)  # above this, low contrast does no harm
_NOISE = Scale("contrast_to_noise", 26, 13)
_BLOCKS = Scale("blocks", 0.03, 0.09)
_CLIPPED = Scale("clipped", 0, 0.45)
_BLOWN_OUT = Scale("blown_out", 0, 0.12)
_UNFILLED = Scale("unfilled", 0, 0.12)
_DENSE = Scale("density", 0.16, 0.3)
_SPARSE = Scale("density", 0.07, 0.02)
_SCRAPS = Scale("scraps", 0.02, 0.35)
_HIDDEN = Scale("hidden", 0.02, 0.19)
_LASHES = Scale("lashes", 0, 0.04)
_COLOURS = Scale("colour_spread", 0.08, 0.2)
_TRAITS = (  # in which other pictures differ from retinas
    Scale("step", 0.27, 0.55),
    Scale("clutter", 0.2, 0.36),
    Scale("beading", 0.11, 0.19),
    Scale("alignment", 0.12, 0.8),  # in a small patch, true vessels run side by side
    Scale("blobs", 0.005, 0.04),
    _COLOURS,
)
# Within a camera's aperture, these are faults of an eye, and have flags of their own.
_BARENESS = (Scale("scraps", 0.05, 0.45), Scale("density", 0.07, 0.045))
_DARK = 32  # grey levels, of the highlights
_GLARING = 0.25  # of the field is clipped
_FEW_VESSELS = 0.05  # a density at which wide gaps are to be expected
_BENEFIT_OF_DOUBT = 3  # for an odd mask: once for an aperture, once for an optical fault
_LEEWAY = 1.4  # how much further than the training images an image may go

# The first row that has a fault names the cause. Those below it are likely to follow from it.
_CAUSES = (
    (FLOOD,),
    (NOT_A_RETINA,),
    (LASHES,),
    (OVER_EXPOSED,),
    (EARLY_FRAME,),
    (BLURRED, HAZY, NOISY, COMPRESSED),
    (SCRAPS, HIDDEN),
    (SPARSE,),
)


class Verdict(NamedTuple):
    """The quality is under 0.5 if, and only if, there are flags."""

    quality: float
    flags: tuple[str, ...]
    signs: Signs


def judge(signs: Signs, usual: Signs, is_partial: bool) -> Verdict:
    """Weigh the signs of an image whose mask is not empty.

    `usual` has the signs of the model's training images. A mask `is_partial` if it grew from a
    user's seeds, and then need not fill the field.
    """

    def severity(scale: Scale) -> float:
        return scale.severity(signs) / max(1, _LEEWAY * scale.severity(usual))

    optics = {
        OVER_EXPOSED: max(severity(_CLIPPED), severity(_BLOWN_OUT)),
        COMPRESSED: severity(_BLOCKS),
        BLURRED: max(severity(_BLUR), severity(_SMEAR), signs["aperture"] * severity(_STREAKS)),
        HAZY: min(severity(_CONTRAST), severity(_VEILED_NOISE)),
        NOISY: severity(_NOISE),
        LASHES: _LASHES.severity(signs),
    }

    def excess(trait: Scale) -> float:
        return max(trait.severity(signs) - _LEEWAY * trait.severity(usual), 0)

    bareness = 0 if signs["aperture"] else max(map(excess, _BARENESS))
    oddness = math.hypot(*map(excess, _TRAITS), bareness)
    oddness /= _BENEFIT_OF_DOUBT ** (signs["aperture"] + (max(optics.values()) > 1))
    fills_field = not is_partial and usual.get("density", 1) > _FEW_VESSELS
    faults = optics | {
        NOT_A_RETINA: oddness,
        EARLY_FRAME: _UNFILLED.severity(signs),
        FLOOD: severity(_DENSE),
        SCRAPS: severity(_SCRAPS),
        HIDDEN: severity(_HIDDEN) if fills_field else 0,
        SPARSE: severity(_SPARSE),
    }
    quality = math.floor(100 * 0.5 ** max(faults.values()) ** 2) / 100
    for causes in _CAUSES:
        if flags := tuple(cause for cause in causes if faults[cause] > 1):
            root = None if flags[0] in (EARLY_FRAME, FLOOD) else _root_cause(signs)
            is_named = root and (flags[0] != NOT_A_RETINA or root == UNDER_EXPOSED)
            return Verdict(min(quality, 0.49), (root,) if root and is_named else flags, signs)
    return Verdict(quality, (), signs)


def _root_cause(signs: Signs) -> str | None:
    """What the light alone shows. It may do no harm, but where there is a fault, it explains it."""
    if signs["highlights"] < _DARK:
        return UNDER_EXPOSED
    if signs["clipped"] > _GLARING:
        return OVER_EXPOSED
    return HIDDEN if signs.get("cut_away", 0) > _HIDDEN.limit else None


def usual_signs(images: Sequence[Signs]) -> Signs:
    """What a model keeps of its training images. One bad image among good ones does not count."""
    names = sorted({name for signs in images for name in signs})
    return {name: round(median(one[name] for one in images if name in one), 3) for name in names}


def why_empty(signs: Signs, is_blank: bool) -> str:
    """The flag for an empty mask."""
    if is_blank:
        return BLANK
    if signs["highlights"] < _DARK:
        return UNDER_EXPOSED
    if _BLOCKS.severity(signs) > 1:
        return COMPRESSED
    if not signs["aperture"] or _COLOURS.severity(signs) > 1:
        return NO_RETINA
    return _root_cause(signs) or TOO_MURKY
