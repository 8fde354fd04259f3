"""SmolVLM2 of any size, reading a photo and a prompt. Its embedding is the hidden state where the answer starts."""

import copy
import hashlib
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from fewpad.data.cache import Arrays, cached
from fewpad.learning.backbones import loading
from fewpad.learning.backbones.memory import require_room
from fewpad.learning.encoders.base import PixelEncoder, Views, weights_digest

DEFAULTS = {"library": "smolvlm", "training": "frozen"}
PROMPT_FILE = Path(__file__).with_name("examiner_prompt.txt")
LABEL_TOKENS = ("<BONAFIDE>", "<ATTACK>")
PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")


class SmolVlm(PixelEncoder):
    """`options` are the keys of a config's `backbone` section."""

    why_no_registry = "a language model is not exported"

    def __init__(
        self, backbone: str, *, side: int = 2048, view: str | Mapping[str, Any] = "unwarped", **options: Any
    ) -> None:
        super().__init__(side, view, DEFAULTS | options | {"name": backbone})
        config, self.can_reload = self.config, self.config.pretrained
        create: Any = AutoModelForImageTextToText
        load_processor: Any = AutoProcessor.from_pretrained
        with loading(backbone):
            settings = AutoConfig.from_pretrained(backbone, trust_remote_code=False)
            require_room(config, lambda: create.from_config(settings))
            self.network = network = (
                create.from_pretrained(backbone, use_safetensors=True, dtype="float32")
                if config.pretrained
                else create.from_config(settings)
            )
            self.processor = processor = load_processor(backbone)
        self.width = network.config.text_config.hidden_size
        self.answers: Sequence[str] = ()  # if set, the embedding is the log-likelihood of each of these
        prompt = (config.prompt or PROMPT_FILE.read_text(encoding="utf-8")).strip()
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
        self._text = processor.apply_chat_template([turn], add_generation_prompt=True)
        sight = nn.ModuleList([network.model.vision_model, network.model.connector])
        self._sight = f"{weights_digest(sight)} {config.split_images}"
        # The vision tower has layers of the same names.
        self.set_trainable(network, lambda name, _: ".text_model." in name and name.endswith(PROJECTIONS))

    @property
    def identity(self) -> str:  # type: ignore[override]
        return f"{self.config.split_images} {self.view} {self._text} {self.answers}"

    def add_label_tokens(self) -> list[int]:
        tokenizer = self.processor.tokenizer
        if tokenizer.add_tokens(list(LABEL_TOKENS), special_tokens=True):
            self.network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
            with torch.no_grad():
                for table in (self.network.get_input_embeddings(), self.network.get_output_embeddings()):
                    table.requires_grad_(False)
                    table.weight[-len(LABEL_TOKENS) :] = table.weight[: -len(LABEL_TOKENS)].mean(dim=0)
        return list(tokenizer.convert_tokens_to_ids(list(LABEL_TOKENS)))

    def save_merged(self, folder: Path, head: nn.Module) -> None:
        merge_head: Any = getattr(head, "merge_into", None)
        if self.is_frozen and not merge_head:
            return
        (merged := copy.deepcopy(self)).merge_adapters()
        if merge_head:
            merge_head(merged)
        shutil.rmtree(draft := folder.with_name(f".{folder.name}"), ignore_errors=True)
        merged.network.save_pretrained(draft)
        merged.processor.save_pretrained(draft)
        draft.rename(folder)

    def forward(self, views: Views) -> Tensor:
        contexts = [self._context(view) for view in views]
        if self.answers:
            return torch.stack([self._likelihoods(context) for context in contexts])
        lengths = torch.tensor([len(context) for context in contexts], device=self.network.device)
        padded = nn.utils.rnn.pad_sequence(contexts, batch_first=True)
        mask = torch.arange(padded.shape[1], device=self.network.device) < lengths[:, None]
        states = self._states(padded, mask.long())
        return states[torch.arange(len(views)), lengths - 1].float()

    def _context(self, view: Tensor) -> Tensor:
        """The prompt's token embeddings, with the image's in place. Nothing is truncated."""
        inputs = self.processor(
            text=self._text,
            images=[[view.permute(2, 0, 1).to("cpu", torch.uint8)]],
            do_image_splitting=self.config.split_images,
            return_tensors="pt",
        ).to(self.network.device)

        @torch.no_grad()
        def see() -> Arrays:
            outputs = self.network.model.get_image_features(inputs["pixel_values"], inputs["pixel_attention_mask"])
            return {"tokens": outputs.pooler_output[0].float().cpu().numpy()}

        if self.training and self.is_augmented:
            seen = see()
        else:  # the vision tower is never trained
            with torch.autocast(self.network.device.type, enabled=False):
                seen = cached(
                    f"{self._sight} {view.shape} {hashlib.sha256(view.cpu().numpy().tobytes()).hexdigest()}", see
                )
        ids = inputs["input_ids"][0]
        tokens = self.network.get_input_embeddings()(ids)
        image = torch.tensor(seen["tokens"]).to(tokens)
        return tokens.masked_scatter((ids == self.network.config.image_token_id)[:, None], image)

    def _likelihoods(self, context: Tensor) -> Tensor:
        """One pass: the answers follow the context side by side, and each sees only the context and itself."""
        answers = [self.processor.tokenizer(text, add_special_tokens=False)["input_ids"] for text in self.answers]
        start, sizes = len(context), torch.tensor([len(answer) for answer in answers])
        ids = torch.tensor([token for answer in answers for token in answer])
        owners = torch.cat([torch.full((start,), -1), torch.arange(len(answers)).repeat_interleave(sizes)])
        positions = torch.cat([torch.arange(start), *(start + torch.arange(len(answer)) for answer in answers)])
        sees = ((owners == -1) | (owners == owners[:, None])).tril()
        mask = torch.zeros(sees.shape).masked_fill(~sees, torch.finfo(torch.float16).min)
        tokens = torch.cat([context, self.network.get_input_embeddings()(ids.to(self.network.device))])
        states = self._states(
            tokens[None], mask[None, None].to(self.network.device), positions[None].to(self.network.device)
        )[0]
        predictors = torch.where(positions[start:] == start, start, torch.arange(start, len(tokens))) - 1
        chances = self.network.lm_head(states[predictors]).float().log_softmax(dim=1)[torch.arange(len(ids)), ids]
        return torch.stack([answer.sum() for answer in chances.split(sizes.tolist())])

    def _states(self, tokens: Tensor, mask: Tensor, positions: Tensor | None = None) -> Tensor:
        return self.network.model.text_model(
            inputs_embeds=tokens, attention_mask=mask, position_ids=positions, use_cache=False
        ).last_hidden_state
