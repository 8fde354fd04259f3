"""From episodes to trained weights: what `FewShotModel.fit` runs."""
