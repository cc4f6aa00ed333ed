"""A bayesian-torch network, trained here in a few seconds: pip install bayesian-torch

doubtscope study --model docs/examples/bayesian_digits.py:build --data mnist --out audit --quick
"""

import torch
from bayesian_torch.models.dnn_to_bnn import dnn_to_bnn, get_kl_loss
from doubtscope.core import load_dataset
from torch import nn


def build():
    network = nn.Sequential(nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(392, 10))
    prior = {"prior_mu": 0.0, "prior_sigma": 1.0, "posterior_mu_init": 0.0, "posterior_rho_init": -3.0}
    dnn_to_bnn(network, prior | {"type": "Reparameterization", "moped_enable": False})
    digits = load_dataset("mnist-sample")  # These are from MNIST's training set, so its test set is new to the network.
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(150):
        batch = torch.randint(len(digits), (64,))
        loss = nn.functional.cross_entropy(network(digits.images[batch]), digits.labels[batch])
        optimiser.zero_grad()
        (loss + get_kl_loss(network) / len(digits)).backward()
        optimiser.step()
    return network
