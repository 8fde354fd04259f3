"""The few-shot paper's method and baseline, each DLC-2021 type left out: `python -m experiments.paper_in_brief DLC`."""

import sys
from functools import partial

from fewpad.baselines import Softmax
from fewpad.data import EpisodeSampler, LabelledPhoto, read_collection, split_subjects
from fewpad.evaluation import benchmark
from fewpad.learning import Encoder, FewShotModel, Head, Prototypical

TYPES = ("alb_id", "esp_id", "est_id", "fin_id", "svk_id")


def trained(head: type[Head], photos: list[LabelledPhoto]) -> FewShotModel:
    training, validation = split_subjects(photos, share=0.2, seed=0)
    model = FewShotModel(Encoder("tf_efficientnetv2_b0.in1k", pooling="avg+max", side=224), head())
    episodes = EpisodeSampler(training, shots=4, queries=21)
    return model.fit(episodes, validation, rounds=100, steps=200, learning_rate=5e-4, batch_size=50, patience=10)


if __name__ == "__main__":
    photos = [photo for photo in read_collection(sys.argv[1]) if photo.country in TYPES]
    methods = {head.__name__: partial(trained, head) for head in (Prototypical, Softmax)}
    benchmark(photos, methods, shots=4, out="few-shot-paper")
