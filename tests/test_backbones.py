import hashlib
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnxruntime
import pytest
import torch
from conftest import NORTH, SOUTH, photo

import fewpad
from experiments.pinned_backbones import pinned_file, pretrained, write_backbone
from fewpad.imaging.geometry import resized
from fewpad.runtime import networks
from fewpad.runtime.backbones import EFFICIENTNET, MOBILENET, SIGLIP
from fewpad.runtime.networks import load_backbone
from fewpad.runtime.weights import blueprint_of, exported, use_networks_in

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 96, 160, 3), np.uint8)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Empty caches, and a local server in the hub's place that gives MobileNetV3's file."""

    class Hub(BaseHTTPRequestHandler):
        content, status, takes_ranges, breaks_after = pinned_file(MOBILENET).read_bytes(), 200, True, None
        sent, tokens = (), ()

        def do_GET(self):
            Hub.tokens += (self.headers.get("Authorization"),)
            if self.path == f"/{MOBILENET.repository}/resolve/{MOBILENET.revision}/{MOBILENET.file}":
                self.send_response(302)
                self.send_header("Location", "/cdn")
                return self.end_headers()
            start = int(self.headers["Range"][6:-1]) if Hub.takes_ranges else 0
            body = Hub.content[start:] if Hub.status == 200 else b""
            Hub.sent += (len(body[: Hub.breaks_after]),)
            self.send_response(206 if start and body else Hub.status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body[: Hub.breaks_after])

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_TOKEN", "made-up")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setitem(sys.modules, "huggingface_hub", None)  # the core install lacks it
        monkeypatch.setattr("fewpad.runtime.weights._packs", set())
        monkeypatch.setenv("FEWPAD_CACHE", str(tmp_path))
        yield Hub
        server.shutdown()


def is_as_named(weights):
    return weights.stem.endswith(hashlib.sha256(weights.read_bytes()).hexdigest()[:16])


@pytest.mark.parametrize("backbone", [MOBILENET, EFFICIENTNET], ids=["mobilenet", "efficientnet"])
def test_each_depth_gives_torchs_features(backbone):
    with torch.no_grad():
        expected = pretrained(backbone)(torch.tensor(PIXELS))
    for stages in range(1, 7):
        outputs = load_backbone(backbone.first(stages))(PIXELS)
        assert all(np.allclose(*pair, atol=1e-3) for pair in zip(outputs, expected[:stages], strict=True))


def test_siglip_keeps_its_int8_weights_and_stays_close_to_torchs():
    # Stored embeddings were made with exactly these.
    assert blueprint_of(SIGLIP).file_name.endswith("489bc951c14ba49b.weights")
    views = np.stack([resized(photo(design, 0), (224, 224)) for design in (NORTH, SOUTH)])
    with torch.no_grad():
        exact = pretrained(SIGLIP)(torch.tensor(views))[-1].numpy()
    errors = [load_backbone(SIGLIP)(view[None])[-1][0] - row for view, row in zip(views, exact, strict=True)]
    assert np.linalg.norm(errors, axis=1).max() < 0.3 * np.linalg.norm(exact[0] - exact[1])


@pytest.mark.parametrize("backbone", [MOBILENET, EFFICIENTNET, SIGLIP], ids=["mobilenet", "efficientnet", "siglip"])
def test_this_machine_makes_the_very_weights_that_a_graph_names(backbone, tmp_path):
    with pinned_file(backbone).open("rb") as pinned:
        blueprint_of(backbone).write_weights(pinned, path := tmp_path / blueprint_of(backbone).file_name)
    assert is_as_named(path)
    assert blueprint_of(backbone).is_sound(path)
    path.unlink()


def test_all_depths_share_one_download_and_a_file_that_others_can_read(hub):
    (path,) = {exported(MOBILENET.first(stages)) for stages in (4, 5, 6)}
    assert (hub.sent, is_as_named(path), path.stat().st_mode & 0o777) == ((len(hub.content),), True, 0o644)


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_what_precedes_the_needed_tensors_is_skipped(hub, tmp_path, takes_ranges):
    size, hub.content, hub.takes_ranges = len(hub.content), b"text tower" + hub.content, takes_ranges
    blueprint = blueprint_of(MOBILENET).model_copy(update={"tail_start": 10})
    with (tmp_path / "download").open("w+b") as download:
        blueprint.download_tail(download)
        blueprint.write_weights(download, path := tmp_path / blueprint.file_name)
    assert (hub.sent, is_as_named(path)) == ((size if takes_ranges else size + 10,), True)


@pytest.mark.parametrize(("fault", "message"), [("status", "download failed"), ("content", "not the pinned weights")])
def test_a_bad_download_says_so_and_leaves_nothing_in_the_way(hub, tmp_path, monkeypatch, fault, message):
    with monkeypatch.context() as patch:
        patch.setattr(hub, fault, 404 if fault == "status" else hub.content[:-1] + b"?")
        with pytest.raises(fewpad.ModelError, match=f"mobilenetv3_large_100.*{message}"):
            exported(MOBILENET)
    assert {path.suffix for path in (tmp_path / "networks").iterdir()} <= {".lock"}
    assert is_as_named(exported(MOBILENET))


def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(hub):
    exported(MOBILENET)
    assert hub.tokens == ("Bearer made-up", None)


def test_a_broken_connection_is_resumed(hub):
    hub.breaks_after = 8_000_000
    assert is_as_named(exported(MOBILENET))
    assert (len(hub.sent), sum(hub.sent)) == (3, len(hub.content))


def test_offline_nothing_is_asked_for(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(fewpad.ModelError, match="HF_HUB_OFFLINE"):
        exported(MOBILENET)
    assert hub.tokens == ()


def test_damaged_weights_are_replaced_unasked(hub):
    path = exported(MOBILENET)
    path.write_bytes(path.read_bytes()[:-4096] + bytes(4096))
    assert is_as_named(exported(MOBILENET))


def test_a_pack_of_whole_exports_needs_no_download(tmp_path, request):
    backbone, pack = MOBILENET.first(4), tmp_path / "pack"
    pack.mkdir()
    write_backbone(backbone, pack / "0fba4f74794708eb-v2.onnx")
    expected, hub = load_backbone(backbone)(PIXELS), request.getfixturevalue("hub")
    use_networks_in(pack)
    assert np.allclose(networks._backbone.__wrapped__(backbone)(PIXELS)[-1], expected[-1], atol=1e-3)
    assert hub.sent == ()


def test_weights_may_lie_behind_a_link_as_on_a_mounted_volume(hub, tmp_path):
    weights, pack = exported(MOBILENET), tmp_path / "pack"
    pack.mkdir()
    (pack / weights.name).symlink_to(shutil.move(weights, tmp_path))
    use_networks_in(pack)
    assert len(networks._backbone.__wrapped__(MOBILENET)(PIXELS)) == 6


@pytest.mark.parametrize("change", [{"stages": 7}, {"sha256": "0" * 64}, {"architecture": "resnet18"}])
def test_a_backbone_with_no_graph_is_refused(change):
    with pytest.raises(fewpad.ModelError, match="no graph"):
        load_backbone(MOBILENET.model_copy(update=change))


def test_when_cuda_fails_the_cpu_answers_and_stdout_stays_clean(monkeypatch, capsys):
    expected, create = load_backbone(MOBILENET)(PIXELS), onnxruntime.InferenceSession._create_inference_session

    def without_driver(session, providers, *others):
        session._fallback_providers = [networks.CPU]
        if networks.CUDA in providers:
            raise RuntimeError("no driver")
        create(session, providers, *others)

    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", without_driver)
    monkeypatch.setattr(networks, "HAS_CUDA", True)
    network = networks._backbone.__wrapped__(MOBILENET)
    with pytest.warns(UserWarning, match="runs on the CPU.*no driver") as caught:
        assert all(np.array_equal(network(PIXELS)[-1], expected[-1]) for _ in range(2))
    assert (len(caught), capsys.readouterr().out) == (1, "")


@pytest.mark.parametrize(("provider", "said"), [(networks.CUDA[0], True), (networks.CPU, False)])
def test_cudas_libraries_are_preloaded_where_it_is_offered_and_not_into_stdout(provider, said):
    program = f"""
import onnxruntime
onnxruntime.get_available_providers = lambda: [{provider!r}]
onnxruntime.preload_dlls = lambda: print("preloading")
import fewpad.runtime.networks"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (done.stdout, "preloading" in done.stderr) == ("", said)
