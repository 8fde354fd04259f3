import base64
import hashlib
import io
import traceback
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from pictures import CARD, PIXELS, encoded, error_of

from fewpad import ImageError, RegistryError
from fewpad.imaging.decode import decode, failure_reasons, read_source
from fewpad.inputs.sources import is_collection

PNG = encoded(CARD, "PNG")
TEXT = base64.b64encode(PNG).decode()


@pytest.mark.parametrize(
    "url",
    [
        f"data:image/png;base64,{TEXT}",
        f"data:image/png;base64,{TEXT}".encode(),
        f" DATA:image/jpeg;name=a.jpg;BASE64,{base64.encodebytes(PNG).decode()}",
        f"data:;base64,{base64.urlsafe_b64encode(PNG).decode().rstrip('=')}",
        f"data:;base64,{quote(TEXT)}",
        f"data:image/png,{quote(PNG)}",
    ],
    ids=range(6),
)
def test_a_data_url_is_its_file(url):
    assert error_of(decode(url)) == 0
    assert read_source(url).digest == hashlib.sha256(PNG).hexdigest()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT, "if this is base64"),
        (TEXT[:1000], "if this is base64"),
        (TEXT.encode(), "not a JPEG"),
        (PNG.decode("latin-1"), "cannot be read"),
        (f"data:image/png;base64,{TEXT[:2000]}", "<data URL>: .*cut off"),
        (f"data:image/png;base64,{TEXT[:2001]}", "<data URL>: .*cut off"),
        (
            f"https://me:{TEXT[50:70]}@host.invalid/a.jpg?key={TEXT[50:90]}",
            "https://host.invalid/a.jpg: .*fetches nothing",
        ),
    ],
    ids=range(7),
)
def test_no_message_or_traceback_repeats_an_encoded_image(text, cause):
    with pytest.raises(ImageError, match=cause) as caught:
        decode(text)
    assert len(str(caught.value)) < 250
    assert TEXT[50:70] not in "".join(traceback.format_exception(caught.value))


class Wrapped:
    def __array__(self, dtype=None, copy=None):
        return PIXELS


class Exchanged:
    __dlpack__, __dlpack_device__ = (copy := PIXELS.copy()).__dlpack__, copy.__dlpack_device__


def test_tensors_and_array_likes_give_their_pixels():
    import torch

    planes = torch.from_numpy(PIXELS.transpose(2, 0, 1).copy())
    tensors = [planes, planes.permute(1, 2, 0), (planes / 255).requires_grad_(), planes.to(torch.bfloat16)]
    for source in (*tensors, PIXELS / 255, PIXELS.astype(int), Wrapped(), Exchanged(), memoryview(PIXELS)):
        assert error_of(decode(source)) == 0
        assert not is_collection(source)
    assert error_of(decode(planes[None])) == 0
    assert is_collection(torch.stack([planes, planes]))
    assert decode(PIXELS) is PIXELS


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "a NoneType is no image"),
        (3, "int is no image"),
        (["a.jpg", "b.jpg"], "a list is no image.*check_many"),
        (io.StringIO("a"), "open as text"),
        (PIXELS[:0], "no pixels"),
        (np.stack([PIXELS, PIXELS]), r"not uint8 \(2, 100, 160, 3\)"),
        (PIXELS / 128 - 1, "no normalisation"),
        (PIXELS * np.nan, "from nan"),
        (np.broadcast_to(PIXELS[0, 0], (52, 1_000_000, 3)), "is a strip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_kind_of_argument_is_named(source, cause):
    with pytest.raises(ImageError, match=cause):
        decode(source)


def test_a_table_and_an_upload_are_named_for_what_they_are(registry):
    import pandas as pd
    from starlette.datastructures import UploadFile

    table = pd.DataFrame({"file": ["a.jpg", "b.jpg"]})
    for call in (registry.check, registry.check_frames, lambda images: list(registry.check_many(images))):
        with pytest.raises(ImageError, match="a DataFrame"):
            call(table)
    assert [verdict.reasons["unreadable"][:5] for verdict in registry.check_many(table["file"])] == ["a.jpg", "b.jpg"]
    upload = UploadFile(io.BytesIO(PNG), filename="id.png")
    with pytest.raises(ImageError, match=r"id\.png: this UploadFile .*await upload\.read"):
        decode(upload)
    assert error_of(decode(upload.file)) == 0


def test_a_stream_that_gives_little_at_a_time_is_read_whole():
    class Trickle(io.BytesIO):
        def read(self, size):
            return super().read(100)

    assert error_of(decode(Trickle(PNG))) == 0


@pytest.mark.parametrize("error", [MemoryError(), cv2.error("(-4:Insufficient memory) Failed to allocate 9 bytes")])
def test_running_out_of_memory_is_not_the_photos_fault(error, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr("fewpad.inputs.stills.upright", fail)
    with pytest.raises(MemoryError) as caught:
        decode(PNG)
    assert failure_reasons("a.png", caught.value) == failure_reasons("a.png", error)
    assert failure_reasons("a.png", error)["not_checked"].startswith("a.png: not checked")
    with pytest.raises(RegistryError):
        failure_reasons("a.png", RegistryError("gone"))
