"""Our network as the peers take it. The tests use these as oracles too."""

import torch
from torch import Tensor, nn

from core.backbones.lenet.model import BayesianLeNet
from core.backbones.lenet.stacked import Weights
from core.methods.variational import Gaussian


def plain_lenet(weights: Weights, draw: int = 0) -> nn.Sequential:
    """An ordinary LeNet-5 with one draw's weights. It takes standardised images."""
    network = nn.Sequential(
        nn.Conv2d(weights[0].weight.shape[2], 6, 5), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(),
        nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, weights[-1].bias.shape[1]),
    )  # fmt: skip
    values = [value[draw] for layer in weights for value in layer]
    network.to(values[0]).load_state_dict(dict(zip(network.state_dict(), values, strict=True)))
    return network.eval().requires_grad_(False)


def bayesian_torch_lenet(model: BayesianLeNet) -> nn.Module:
    """The same posterior, converted as bayesian-torch's README advises."""
    from bayesian_torch.models.dnn_to_bnn import dnn_to_bnn

    posterior = model.posterior
    assert isinstance(posterior, Gaussian)
    means, rhos = (
        posterior.architecture.unflatten(flat[None]) for flat in (posterior.mean, posterior.std.expm1().log())
    )
    network = plain_lenet(means)
    prior = {"prior_mu": 0.0, "prior_sigma": 0.1, "posterior_mu_init": 0.0, "posterior_rho_init": -3.0}
    dnn_to_bnn(network, prior | {"type": "Reparameterization", "moped_enable": False, "moped_delta": 0.5})
    network.to(model.device)
    layers = [layer for layer in network if hasattr(layer, "mu_bias")]
    for layer, mean, rho in zip(layers, means, rhos, strict=True):
        kind = "kernel" if hasattr(layer, "mu_kernel") else "weight"
        values = {f"mu_{kind}": mean.weight, f"rho_{kind}": rho.weight, "mu_bias": mean.bias, "rho_bias": rho.bias}
        layer.load_state_dict({name: value[0] for name, value in values.items()})
    return network.eval()


@torch.no_grad()
def bayesian_torch_predict(network: nn.Module, images: Tensor, draws: int, batch: int) -> Tensor:
    """bayesian-torch's Monte Carlo loop. Every call draws new weights, so a batch of 1 gives each image its own."""
    return torch.cat([torch.stack([network(part).softmax(1) for _ in range(draws)]) for part in images.split(batch)], 1)


def autograd_norms(network: nn.Module, copies: Tensor) -> Tensor:
    """[K,L] for one image's copies [S,C,H,W]: each layer's norm of the mean gradient of log p_k, a class at a time."""
    parameters = list(network.requires_grad_().parameters())
    norms = []
    for log_p in network(copies).log_softmax(1).mean(0):
        sizes = torch.stack([each.norm() for each in torch.autograd.grad(log_p, parameters, retain_graph=True)])
        norms.append(sizes.view(-1, 2).norm(dim=1))
    return torch.stack(norms)


def zennit_composite(model: BayesianLeNet, rule: str) -> object:
    """Zennit's counterpart of each of our rules."""
    from zennit import composites, rules, types

    if rule == "composite":
        black, white = (model.standardise(torch.full((1, *model.input_shape), shade)) for shade in (0.0, 1.0))
        return composites.EpsilonGammaBox(black, white)
    hook = rules.Epsilon() if rule == "epsilon" else rules.AlphaBeta(alpha=1, beta=0)
    return composites.LayerMapComposite([(types.Activation, rules.Pass()), (types.Linear, hook)])


def zennit_relevance(network: nn.Module, image: Tensor, classes: int) -> Tensor:
    """Relevance [K,H,W] from a network with a composite registered, all classes in one batch."""
    copies = image.repeat(classes, 1, 1, 1).requires_grad_()
    logits = network(copies)
    return torch.autograd.grad(logits, copies, logits.detach() * torch.eye(classes, device=logits.device))[0].sum(1)
