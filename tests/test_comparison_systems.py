"""The systems of both papers, as tiny random networks. A small ResNet stands in for DenseNet."""

import json

import numpy as np
import pandas
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from small_data import TINY, patch, tiny, write_collection, write_dlc2021

import fewpad
from experiments import few_shot_paper, multimodal_paper
from fewpad.data.collection import read_collection
from fewpad.learning import FewShotModel
from fewpad.learning.config import FitSettings
from fewpad.learning.config_files import load_config
from fewpad.learning.saving.runs import Run
from fewpad.learning.train import train, train_weights
from fewpad.learning.training.batches import Shuffled
from fewpad.learning.training.loop import schedule_for

CLASSES = ("bona_fide", "print", "screen")
LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
TRAINED = ("densenet", "siglip", "smolvlm-generative", "smolvlm-discriminative")
PROJECTIONS = {"q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"}

pytestmark = [pytest.mark.usefixtures("blank_figures"), pytest.mark.filterwarnings("ignore:.*was fitted on chile")]


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    import transformers

    root = tmp_path_factory.mktemp("backbones")
    torch.manual_seed(0)
    vision = LAYERS | {"image_size": 32, "patch_size": 8, "initializer_range": 0.2}
    for name, prefix in (("siglip", "Siglip"), ("clip", "CLIP")):
        settings = getattr(transformers, f"{prefix}Config")(vision_config=vision, text_config=LAYERS)
        transformers.AutoModel.from_config(settings).save_pretrained(root / name)
        getattr(transformers, f"{prefix}ImageProcessor")().save_pretrained(root / name)

    processor = transformers.AutoProcessor.from_pretrained("HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    processor.image_seq_len = 4
    processor.image_processor.max_image_size, processor.image_processor.size = (
        {"longest_edge": 32},
        {"longest_edge": 64},
    )
    processor.save_pretrained(root / "smolvlm")
    text = LAYERS | {"model_type": "llama", "vocab_size": len(processor.tokenizer), "initializer_range": 0.2}
    settings = transformers.SmolVLMConfig(
        vision_config=vision, text_config=text, image_token_id=processor.image_token_id, pad_token_id=2
    )
    transformers.SmolVLMForConditionalGeneration(settings).save_pretrained(root / "smolvlm")
    (root / "prompt.txt").write_text("Real?")

    towers = {
        "vision_cfg": {"image_size": 32, "patch_size": 8, "width": 32, "head_width": 16, "layers": 2},
        "text_cfg": {"width": 16, "heads": 2, "layers": 1},
    }
    (root / "open_clip").mkdir()
    (root / "open_clip/open_clip_config.json").write_text(json.dumps({"model_cfg": {"embed_dim": 16} | towers}))
    return {
        "densenet": {"backbone.name": "test_resnet"},
        "siglip": {"backbone.name": str(root / "siglip"), "backbone.pretrained": True},
        "transformers_clip": {"backbone.name": str(root / "clip"), "backbone.pretrained": True},
        "clip": {"backbone.name": f"local-dir:{root / 'open_clip'}"},
        "smolvlm": {
            "backbone.name": str(root / "smolvlm"),
            "backbone.pretrained": True,
            "backbone.prompt_file": str(root / "prompt.txt"),
            "backbone.split_images": False,
        },
    }


@pytest.fixture
def system(backbones):
    def config(name, **overrides):
        rounds = {"training.rounds": 1} if load_config(name).training.rounds else {"training.rounds": 0}
        quick = {"training.accumulation": 1, "training.head_learning_rate": 1e-2, "training.steps": 2}
        return tiny(name, **backbones[name.split("-")[0]] | rounds | quick | overrides)

    return config


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return read_collection(
        write_collection(tmp_path_factory.mktemp("few"), "a", CLASSES[::2], subjects=5, each=1), cropped=True
    )


def odds_of(network, views):
    with torch.no_grad():
        return network.log_odds({}, network.encoder([torch.tensor(view) for view in views]).numpy()[:, None])


def all_weights(network):
    return {name: weight.clone() for name, weight in network.state_dict().items()}


@pytest.mark.parametrize("name", [*TRAINED, "siglip-frozen"])
def test_only_the_intended_weights_train(name, system, photos, tmp_path):
    config = system(name, training__weight_decay=0)
    train_weights(config, tmp_path / "run", photos)
    before, after = all_weights(FewShotModel.from_config(config)), all_weights(FewShotModel.load(tmp_path / "run"))
    moved = {key for key in before if not torch.equal(before[key], after[key])}
    backbone = {key for key in moved if key.startswith("encoder.")}
    assert moved - backbone == {key for key in before if key.startswith("head.")} != set()
    if name.startswith("smolvlm"):
        assert all(".text_model." in key and ".lora_" in key for key in backbone)
        assert {key.split(".lora_")[0].split(".")[-1] for key in backbone} == PROJECTIONS
        assert any("vision_model" in key and "q_proj" in key for key in before)
    elif name == "siglip-frozen":
        assert not backbone
    else:
        assert len(moved) > 0.9 * len(before)


@pytest.mark.parametrize("name", TRAINED)
def test_each_system_overfits_with_bona_fide_scoring_higher(name, system, photos, tmp_path):
    rate = 1e-3 if name == "densenet" else 1e-2
    config = system(
        name,
        training__steps={"siglip": 25, "densenet": 60}.get(name, 40),
        training__learning_rate=rate,
        training__batch_size=4,
    )
    train_weights(config, tmp_path / "run", photos)
    odds = odds_of(FewShotModel.load(tmp_path / "run"), [patch(photo.label, seed) for seed, photo in enumerate(photos)])
    assert odds[:5].min() > odds[5:].max()
    assert odds[:5].mean() > 0 > odds[5:].mean()


@pytest.mark.parametrize("name", [*TRAINED, "clip-zero-shot", "smolvlm-zero-shot"])
def test_a_photo_scores_the_same_alone_and_in_a_batch(name, system):
    splits = name.startswith("smolvlm")
    network = FewShotModel.from_config(system(name, backbone__split_images=splits), 3)
    views = [patch(label, 0, (32, 32 + 30 * n * splits)) for n, label in enumerate(CLASSES)]
    if splits:
        assert len({len(network.encoder._context(torch.tensor(view))) for view in views}) > 1
    if name == "smolvlm-generative":
        torch.nn.init.normal_(network.head.embeddings)
    together = odds_of(network, views)
    assert together == pytest.approx([odds_of(network, [view])[0] for view in views], abs=1e-4)
    assert len(set(together)) == 3


def huggingface_logits(network, processor, view, answer=""):
    """By the library's own path from text and image to logits."""
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Real?"}]}
    text = processor.apply_chat_template([turn], add_generation_prompt=True) + answer
    inputs = processor(text=text, images=[[view]], do_image_splitting=False, return_tensors="pt")
    return inputs["input_ids"][0], network(**inputs).logits[0].detach().log_softmax(dim=1)


def test_zero_shot_weighs_every_token_of_both_labels(system):
    network, view = FewShotModel.from_config(system("smolvlm-zero-shot"), 3), patch("print", 0)
    parts, likelihoods = (network.encoder.network, network.encoder.processor, view), []
    start = len(huggingface_logits(*parts)[0])
    for answer in (" bona fide", " attack"):
        ids, chances = huggingface_logits(*parts, answer)
        likelihoods.append([chances[place - 1, ids[place]].item() for place in range(start, len(ids))])
    assert len(likelihoods[0]) > 1
    assert odds_of(network, [view])[0] == pytest.approx(sum(likelihoods[0]) - sum(likelihoods[1]), abs=1e-3)


def test_the_generative_loss_is_the_language_models_own_at_the_label_alone(system):
    network, view = FewShotModel.from_config(system("smolvlm-generative"), 3), patch("print", 0)
    torch.nn.init.normal_(network.head.embeddings)
    network.head.merge_into(network.encoder)
    ids, chances = huggingface_logits(network.encoder.network, network.encoder.processor, view, "<ATTACK>")
    logits = network.train()([], torch.zeros(0, 2), [torch.tensor(view)])
    loss = network.head.loss(logits, torch.tensor([2]), torch.ones(1), 0)
    assert loss.item() == pytest.approx(-chances[-2, ids[-1]].item(), abs=1e-3)


@pytest.mark.parametrize("name", ["smolvlm-generative", "smolvlm-discriminative"])
def test_a_merged_model_scores_as_before_and_serves_as_a_backbone(name, system, photos, tmp_path):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    config, views, merged = system(name, training__learning_rate=0.05), [patch("print", 0)], tmp_path / "run/merged"
    train_weights(config, tmp_path / "run", photos)
    adapted = FewShotModel.load(tmp_path / "run")
    before, state = odds_of(adapted, views), adapted.embed([views[0][None]])
    train(config, tmp_path / "run", photos)
    # As model format 3 left such a run: merged, with no adapters and no network.json.
    (tmp_path / "run/network.json").unlink()
    save_file({k: v for k, v in adapted.learned().items() if "lora" not in k}, tmp_path / "run/network.safetensors")
    reloaded = FewShotModel.load(tmp_path / "run")
    assert not any("lora" in key for key in reloaded.state_dict())
    assert odds_of(reloaded, views) == pytest.approx(before, abs=1e-3)
    if name == "smolvlm-generative":
        processor = AutoProcessor.from_pretrained(merged)
        _, chances = huggingface_logits(AutoModelForImageTextToText.from_pretrained(merged), processor, views[0])
        real, fake = chances[-1, processor.tokenizer.convert_tokens_to_ids(["<BONAFIDE>", "<ATTACK>"])]
        assert (real - fake).item() == pytest.approx(before[0], abs=1e-3)
    plain, tuned = (
        FewShotModel.from_config(system("smolvlm-prototypical", **overrides), 3)
        for overrides in ({}, {"backbone__name": str(merged)})
    )
    assert np.allclose(tuned.embed([views[0][None]]), state, atol=1e-3)
    assert not np.allclose(plain.embed([views[0][None]]), state, atol=1e-2)
    rows = tuned.embed([patch(label, 1)[None] for label in CLASSES[:2]])
    assert tuned.log_odds({"bona_fide": rows[:1], "print": rows[1:]}, rows[:1]) > 0
    assert list(
        train_weights(system("smolvlm-prototypical", backbone__name=str(merged)), tmp_path / "few-shot", []).fitted_on
    ) == ["a"]


def test_clip_scores_by_its_prompts_with_bona_fide_first(system):
    import open_clip

    prompts = {"a_print": "paper", "bona_fide": "a card", "pvc": "plastic", "screen": "a display"}
    config, view = system("clip-zero-shot", head__prompts=prompts), patch("print", 0)
    network = FewShotModel.from_config(config, 3)
    torch.manual_seed(0)
    clip, _, prepare = open_clip.create_model_and_transforms(config.backbone.name, load_weights=False)
    texts = clip.eval().encode_text(open_clip.tokenize(list(prompts.values())), True)
    image = clip.encode_image(prepare(Image.fromarray(view))[None], True)
    chance = (clip.logit_scale.exp() * image @ texts.T).softmax(dim=1)[0, 1]
    assert odds_of(network, [view])[0] == pytest.approx(torch.logit(chance).item(), abs=1e-3)


@pytest.mark.filterwarnings("ignore::fewpad.SupportWarning")
@pytest.mark.parametrize(("library", "name"), [("open_clip", "clip"), ("transformers", "transformers_clip")])
def test_clip_with_lora_as_a_few_shot_backbone_in_a_registry(library, name, backbones, photos, tmp_path):
    options = {"backbone.library": library, "backbone.training": "lora", "training.rounds": 1, "episodes.queries": 1}
    train(tiny("prototypical", **backbones[name] | options), tmp_path / "model", photos)
    view = patch("print", 0)
    with fewpad.Registry(tmp_path / "registry", tmp_path / "model") as registry:
        (embedding,) = registry.embed([view], cropped=True)
    expected = FewShotModel.load(tmp_path / "model").embed([view[None]])[0]
    assert expected.shape == (1, 64)
    assert np.allclose(embedding.features["encoded"], expected, atol=1e-3)


def test_class_weights_are_inverse_frequencies_and_the_rate_warms_up_then_falls(collection):
    photos = read_collection(collection, cropped=True)
    batches = Shuffled(photos, lambda _: np.zeros((1, 1)), FitSettings(batch_size=len(photos)), is_binary=True)
    weights = batches.class_weights[targets := batches[0].targets]
    assert weights[targets == 0].sum() == pytest.approx(weights[targets > 0].sum())
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1)
    schedule = schedule_for(optimiser, load_config("densenet").training, 100)
    factors = [schedule.step(step) or optimiser.param_groups[0]["lr"] for step in (1, 10, 55.5, 100)]
    assert factors == pytest.approx([0.1, 1, 0.5, 0], abs=1e-3)


def test_a_missing_extra_gives_its_command_before_any_work(cli, collection, tmp_path, monkeypatch):
    missing = ("open_clip", "transformers", "learn2learn")
    monkeypatch.setattr("fewpad.extras.find_spec", lambda name: None if name in missing else name)
    for method, command in (("clip-zero-shot", '".[baselines]"'), ("siglip", '".[baselines]"'), ("anil", "==0.2.0")):
        code, _, errors = cli("benchmark", collection, "--methods", "fast", method, "--out", tmp_path / "out")
        assert (code, "pip install" in errors, command in errors, (tmp_path / "out").exists()) == (2, True, True, False)


@pytest.mark.parametrize("name", ["densenet", "siglip", "clip-zero-shot", "smolvlm-zero-shot"])
def test_a_model_too_large_is_refused_before_it_is_loaded(name, system, monkeypatch):
    monkeypatch.setattr("fewpad.learning.backbones.memory.free_memory", lambda: 10_000)
    monkeypatch.setattr("transformers.PreTrainedModel.from_pretrained", lambda *_, **__: pytest.fail("loaded"))
    with pytest.raises(fewpad.ModelError, match=r"needs about .* GB is free"):
        FewShotModel.from_config(system(name), 3)


def options_for(backbone, **overrides):
    values = TINY | backbone | {"training.steps": 1, "training.accumulation": 1, "search.trials": 1} | overrides
    return [f"--set={key}={json.dumps(value)}" for key, value in values.items()]


@pytest.mark.parametrize(
    ("experiment", "method", "runs"),
    [
        ("densenet", "densenet", ["retrained", "run-0"]),
        ("siglip", "siglip", ["run-0"]),
        ("zero-shot", "smolvlm-zero-shot", []),
        ("generative", "smolvlm-generative", ["run-0", "run-1", "run-2"]),
        ("discriminative", "smolvlm-discriminative", ["run-0", "run-1", "run-2"]),
    ],
)
def test_the_multimodal_papers_experiments(experiment, method, runs, backbones, tmp_path, capsys):
    data = write_collection(tmp_path / "data", ["chile", "mexico"], ("bona_fide", "composite"), subjects=8, each=1)
    lengths = {"training.rounds": 2 * bool(runs)} | ({"search.rounds": 1} if "retrained" in runs else {})
    options = [*options_for(backbones[method.split("-")[0]], **lengths), "--cropped", "--no-large"]
    multimodal_paper.main([experiment, str(data), "--train-on", "chile", "--out", str(tmp_path / "out"), *options])
    lines = capsys.readouterr().out.splitlines()
    rows = pandas.read_csv(tmp_path / "out" / experiment / "results.csv")
    for name, rate in zip(("chile, other subjects", "mexico"), rows.eer, strict=True):
        assert any(line.startswith(f"| {name} | {100 * rate:.1f} ") for line in lines)
    assert "APCER, composite" in (tmp_path / "out" / experiment / "report.html").read_text()
    folders = sorted((tmp_path / "out" / experiment).glob("models/*/*/trial-*/r*"))
    assert len(list((tmp_path / "out" / experiment).glob("models/*/*/merged"))) == (len(runs) == 3)
    assert [folder.name for folder in folders] == runs
    assert all(Run.load(folder).fitted_on == {"chile": {"bona_fide": 6, "composite": 6}} for folder in folders)


def test_the_few_shot_papers_clip_lets_the_pvc_prompt_stand_for_mock_ups(backbones, tmp_path, monkeypatch):
    name = backbones["clip"]["backbone.name"]
    config = f"extends = 'clip-zero-shot'\nview.side = 32\n[backbone]\npretrained = false\nname = '{name}'"
    (tmp_path / "clip-zero-shot.toml").write_text(config)
    monkeypatch.setattr(few_shot_paper, "TYPES", few_shot_paper.TYPES[:2])
    data = write_dlc2021(tmp_path / "dlc", few_shot_paper.TYPES)
    few_shot_paper.main(
        ["one-type", str(data), "--out", str(tmp_path), "--methods", str(tmp_path / "clip-zero-shot.toml")]
    )
    prompts = Run.load(tmp_path / "one-type/models/clip-zero-shot/trained once").config.head.prompts
    assert (len(prompts), "PVC" in prompts["bona_fide"]) == (3, True)
