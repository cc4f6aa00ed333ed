"""pytorch-ood's detectors, fitted on given features. Each gives a score that is higher for a foreign image."""

from collections.abc import Callable

import torch
from pytorch_ood import detector as ood
from torch import Tensor, nn


@torch.no_grad()
def detectors(features: Tensor, labels: Tensor, layer: Tensor) -> dict[str, Callable[[Tensor], Tensor]]:
    """All that need no more than the features [N,D] and a last layer [K,D+1], with their default settings.

    Nearest neighbours also runs with other numbers of neighbours, since no default suits every size of set.
    """
    head, same = nn.Linear(features.shape[1], len(layer)).requires_grad_(False), nn.Identity()
    head.weight.copy_(layer[:, :-1]), head.bias.copy_(layer[:, -1])
    of_logits = [ood.MaxSoftmax(head), ood.EnergyBased(head), ood.MaxLogit(head), ood.Entropy(head), ood.GEN(head)]
    of_features = {
        **{f"KNN {k}": ood.KNN(same, k=k) for k in (1, 10, 50)},
        "Mahalanobis": ood.Mahalanobis(same),
        "RMD": ood.RMD(same),
        "ViM": ood.ViM(same, features.shape[1] // 2, head.weight, head.bias),
        "NNGuide": ood.NNGuide(same, head),
        "SHE": ood.SHE(same, head),
        "DICE": ood.DICE(same, head.weight, head.bias, 0.7),
    }
    unlabelled = {"fDBD": ood.fDBD(same, head), "NCI": ood.NCI(same, head)}
    for each in of_features.values():
        each.fit_features(features, labels)
    for each in unlabelled.values():
        each.fit_features(features)
    return {
        **{type(each).__name__: each.predict for each in of_logits},
        **{name: each.predict_features for name, each in (of_features | unlabelled).items()},
    }
