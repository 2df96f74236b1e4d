"""Resize."""

from __future__ import annotations

from regraft.ir.types import DType
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.sites import ANY, Site, Unfit, Wish, dims, only

_COORDINATES = (None, "asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel", "asymmetric")
_ROUNDINGS = (None, "floor", "ceil", "round_prefer_ceil", "floor")


def resize(site: Site) -> None:
    if site.opset < 11:
        raise Unfit("an old Resize has other inputs")
    shape = dims(site.operand(0, Wish(only(DType.F32), ranks=range(4, 5))), 4)
    mode = site.attribute("mode", [None, "linear", "nearest", "linear", "cubic"], "nearest")
    newer = ["half_pixel_symmetric"] if site.opset >= 19 else []
    site.attribute("coordinate_transformation_mode", [*_COORDINATES, *newer], "half_pixel")
    site.attribute("nearest_mode", _ROUNDINGS if mode == "nearest" else [None, "floor"])
    if mode != "nearest":
        site.attribute("antialias", [None, 1], 0)
    if mode == "cubic":
        site.attribute("cubic_coeff_a", [None, -0.5])
        site.attribute("exclude_outside", [None, 1], 0)
    axes = site.attribute("axes", [*[None] * 5, [2, 3], [3, 2]]) or range(len(shape))

    def factors(draw: Choices) -> list[float]:
        kind = draw.weighted({"square": 5, "whole": 3, "any": 3, "shrunk": 3})
        own = [site.palette.amount(draw.at(axis), (2, 1, 3, 4), 16) for axis in (2, 3)]
        if kind == "any":
            return [1, 1, draw.pick((0.5, 1.5, 2, 1)), draw.pick((0.5, 1.5, 2.5, 0.75))]
        if kind == "shrunk":
            return [1, 1, *[draw.pick((0.5, 0.5, 0.25))] * 2]
        return [1, 1, own[0], own[kind == "whole"]]

    if site.opset < 13 or (site.pattern(1) is not ANY and site.has(1)):
        site.parameter(1, lambda _: [], DType.F32)
    if len(shape) != 4 or not all(-4 <= axis < 4 for axis in axes):
        raise Unfit("a Resize is drawn on images")

    def scales(draw: Choices) -> list[float]:
        own = factors(draw)
        return [own[axis] if own[axis] * shape[axis] >= 1 else 1 for axis in axes]

    if site.has(2) and not (site.pattern(3) not in (None, ANY) and not getattr(site.pattern(3), "optional", False)):
        site.parameter(2, scales, DType.F32)
    else:
        if site.has(2, 0.1):
            site.parameter(2, lambda _: [], DType.F32)
        site.attribute("keep_aspect_ratio_policy", [None, None, None, "not_larger", "not_smaller"], "stretch")
        site.parameter(3, lambda draw: [int(f * shape[axis]) for f, axis in zip(scales(draw), axes, strict=True)])
