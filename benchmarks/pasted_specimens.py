"""Specimen pictures pasted onto real photos: `python -m benchmarks.pasted_specimens DATA`.

DATA holds `midv500/`. Each specimen covers the real card in that design's frames, so the table and its light are real.
"""

import argparse
import io
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import fewpad
from experiments.annotated_frames import midv500_frames
from fewpad.arrays import Floats, Pixels
from fewpad.imaging.decode import decode
from fewpad.imaging.geometry import grown, rectangle, size_of

SHOTS = 4


def pasted(picture: Pixels, photo: Pixels, quad: Floats, feather: float) -> bytes:
    picture = np.asarray(Image.fromarray(picture).resize((1000, 630)))
    matrix = cv2.getPerspectiveTransform(rectangle(size_of(picture)), grown(quad, 0.03))
    cover = cv2.warpPerspective(np.ones(picture.shape[:2], np.float32), matrix, size_of(photo))
    cover = cv2.GaussianBlur(cover, (0, 0), feather) if feather else cover
    paint = cv2.warpPerspective(picture, matrix, size_of(photo), borderMode=cv2.BORDER_REPLICATE)
    Image.fromarray(cv2.blendLinear(paint, photo, cover, 1 - cover)).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="fast")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fewpad.SupportWarning)
    frames, passes, count = midv500_frames(args.data / "midv500"), Counter[str](), 0
    with tempfile.TemporaryDirectory() as folder, fewpad.Registry(folder, args.model) as registry:
        for specimen in sorted(args.data.glob("midv500/*/specimen.jpg")):
            code, picture = specimen.parent.name, decode(specimen)
            photos = [frame for frame in frames if frame.country == code]
            shots = [frame.path for frame in photos[:SHOTS]]
            supports = {"four shots": {"bona_fide": shots}, "a specimen": {"specimen": [specimen]}}
            count += len(photos)
            for edge, feather in (("as pasted", 0), ("feathered", 1.5)):
                fakes = registry.embed([pasted(picture, decode(frame.path), frame.quad, feather) for frame in photos])
                for name, support in supports.items():
                    registry.register_country(support, code, replace=True)
                    passes[f"{edge}, from {name}"] += sum(map(bool, registry.check_many(fakes, country=code)))
    for name, passed in passes.items():
        print(f"| {name} | {passed} of {count} pass |")


if __name__ == "__main__":
    main()
