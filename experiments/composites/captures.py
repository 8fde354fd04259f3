"""What happens to genuine cards and composites alike, and is no seam: wear, fingers, light, the camera, the finder."""

import cv2
import numpy as np
from numpy.random import Generator

from experiments.composites.designs import tint
from experiments.composites.drawing import (
    SIZE,
    Array,
    blurred,
    clouds,
    lay,
    log_uniform,
    pick,
    rosette,
    scaled,
    typefaces,
    words,
)

VIEW = np.array([400, 256])
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
NOISE = np.random.default_rng(0).standard_normal((2 * VIEW[1], VIEW[0], 3), np.float32)


def captured(rng: Generator, card: Array, edited: Array) -> tuple[Array, Array]:
    """The card as the network sees it, and its layers of edits in that view."""
    error = rng.normal(0, pick(rng, (0.003, 0.005, 0.005, 0.01, 0.02)), (4, 2))
    if rng.random() < 0.1:  # a side is missed, or a crop has a margin
        error += (CORNERS - 0.5) * rng.uniform(-0.06, 0.12, 2) + rng.normal(0, 0.012, 2)
    matrix = cv2.getPerspectiveTransform(
        ((CORNERS + error) * SIZE).astype(np.float32), (CORNERS * VIEW).astype(np.float32)
    )
    border = pick(rng, (cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE))
    table = tint(rng, rng.uniform(20, 220), 0.2).tolist()
    view = cv2.warpPerspective(card, matrix, VIEW.tolist(), borderMode=border, borderValue=table)
    for chance, mark in ((0.15, _hologram), (0.1, _wear), (0.2, _finger), (0.12, _finger)):
        if rng.random() < chance:
            mark(rng, view)
    return _through_camera(rng, _lit(rng, view)), cv2.warpPerspective(
        edited, matrix, VIEW.tolist(), flags=cv2.INTER_NEAREST
    )


def _hologram(rng: Generator, view: Array) -> None:
    for _ in range(rng.integers(1, 4)):
        line = pick(rng, pick(rng, typefaces()))
        shape = (
            rosette(rng, rng.uniform(25, 130))
            if rng.random() < 0.7
            else words(rng, line, *rng.uniform((40, 8), (200, 30)))
        )
        rainbow = 200 + 60 * clouds(rng, shape.shape[::-1], 3)
        lay(view, rng.uniform(-20, VIEW - 30), shape * rng.uniform(0.15, 0.7), rainbow)


def _wear(rng: Generator, view: Array) -> None:
    marks = np.zeros(VIEW[::-1], np.uint8)
    for _ in range(rng.integers(1, 9)):
        path = rng.uniform(0, VIEW) + np.cumsum(rng.normal(rng.normal(0, 15, 2), 5, (5, 2)), axis=0)
        cv2.polylines(marks, [path.astype(np.int32)], False, int(rng.uniform(40, 200)), 1, cv2.LINE_AA)
    cv2.circle(marks, rng.integers(0, VIEW).tolist(), int(rng.uniform(2, 14)), int(rng.uniform(20, 120)), -1)
    lay(view, (0, 0), blurred(marks, pick(rng, (0, 0, 2))) / np.float32(255), pick(rng, (60, 235)))


def _finger(rng: Generator, view: Array) -> None:
    root, shape = rng.uniform(0, VIEW), np.zeros((200, 200), np.float32)
    axis = rng.integers(2)
    root[axis] = VIEW[axis] * rng.integers(2)
    angle, (length, width) = np.arctan2(*(VIEW / 2 - root)[::-1]) + rng.normal(0, 0.5), rng.uniform((25, 18), (92, 38))
    cv2.ellipse(shape, (100, 100), (int(length), int(width)), np.degrees(angle), 0, 360, 1, -1)
    skin = (
        np.array([1, 0.68, 0.55], np.float32) ** rng.uniform(0.6, 1.5) * view[::8, ::8].mean() * rng.uniform(0.3, 1.15)
    )
    paint = (0.5 + 0.5 * cv2.blur(shape, (25, 25)))[..., None] * skin
    nail = 100 + 0.65 * length * np.array([np.cos(angle), np.sin(angle)])
    colour = skin * 1.15 if rng.random() < 0.7 else tint(rng, 80, 0.8)
    cv2.ellipse(
        paint,
        nail.astype(int).tolist(),
        (int(length * 0.28), int(width * 0.55)),
        np.degrees(angle),
        0,
        360,
        colour.tolist(),
        -1,
    )
    lay(view, root - 100 + rng.normal(0, 5, 2), cv2.blur(shape, (15, 15)) * rng.uniform(0, 0.6), 0)
    lay(view, root - 100, blurred(shape, 1), paint)


def _pool(rng: Generator, sides: tuple[float, float], softness: tuple[float, float]) -> Array:
    """Where a shadow or a reflection lies: bands, or the outline of a phone, a window or a lamp."""
    cover, angle = (
        np.zeros(VIEW[::-1] // 2, np.float32),
        pick(rng, (rng.uniform(0, 180), rng.uniform(0, 180), rng.normal(0, 6))),
    )
    for _ in range(pick(rng, (1, 1, 2, 3))):
        shape = (
            rng.uniform(0, VIEW / 2).tolist(),
            (log_uniform(rng, *sides), pick(rng, (500, log_uniform(rng, *sides)))),
            angle,
        )
        if rng.random() < 0.35:
            cv2.ellipse(cover, shape, 1, -1)
        else:
            cv2.fillConvexPoly(cover, cv2.boxPoints(shape).astype(np.int32), 1)
    return scaled(blurred(cover, log_uniform(rng, *softness)), VIEW)


def _lit(rng: Generator, view: Array) -> Array:
    uneven = clouds(rng, (48, 32), 2, 1)[..., None] * rng.uniform(0, 0.14) + clouds(rng, (48, 32), 2) * pick(
        rng, (0.005, 0.01, 0.02, 0.06)
    )
    gains = np.exp(uneven + rng.normal(0, pick(rng, (0.02, 0.04, 0.08, 0.18)), 3))
    gains *= rng.uniform(120, 245) / np.quantile(view[::8, ::8] * gains.mean(axis=(0, 1)), 0.9)  # the camera's exposure
    light = cv2.multiply(view, scaled(gains.astype(np.float32), VIEW), dtype=cv2.CV_32F)
    if rng.random() < 0.17:
        shadow = _pool(rng, (25, 160), (0.7, 9))
        light *= cv2.merge([1 - shadow * depth for depth in tint(rng, rng.uniform(0.15, 0.65), 0.07).tolist()])
    if rng.random() < 0.22:
        glare = _pool(rng, (6, 60), (1, 9)) * np.maximum(1 + 0.3 * clouds(rng, VIEW, 10, 1), 0)
        light += cv2.merge([glare * level for level in tint(rng, log_uniform(rng, 20, 200), 0.08).tolist()])
    return light


def _through_camera(rng: Generator, light: Array) -> Array:
    lens = rng.random()
    if lens < 0.2:
        light = blurred(light, rng.uniform(0.4, 1.2))
    elif lens < 0.28:
        light = cv2.blur(light, pick(rng, ((1, 3), (3, 1), (5, 1), (1, 5))))
    elif lens < 0.38:  # focus falls off across a tilted card
        share = np.clip(0.5 + 0.6 * clouds(rng, VIEW, 2, 1), 0, 1)
        light = cv2.blendLinear(light, blurred(light, rng.uniform(0.7, 1.5)), share, 1 - share)
    elif lens < 0.55:
        light = cv2.addWeighted(light, 1.6, blurred(light, 1), -0.6, 0)
    start = rng.integers(VIEW[1])
    view = cv2.addWeighted(light, 1, NOISE[start : start + VIEW[1]], log_uniform(rng, 0.15, 3.5), 0, dtype=cv2.CV_8U)
    black = rng.uniform(0, 50) * (rng.random() < 0.25)
    view = cv2.LUT(
        view, (black + (255 - black) * np.linspace(0, 1, 256) ** log_uniform(rng, 0.75, 1.35)).astype(np.uint8)
    )
    if rng.random() < 0.25:
        view = np.asarray(
            cv2.imdecode(cv2.imencode(".jpg", view, (cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(55, 95))))[1], 1)
        )
    return view
