"""TRPO: many Hessian-vector products through one retained graph, then a step written straight into the weights."""
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

torch.manual_seed(412)
policy = nn.Linear(3, 2)
weights = list(policy.parameters())


def flat_grad(value, **options):
    return parameters_to_vector(g.contiguous() for g in torch.autograd.grad(value, weights, **options))


for update in range(8):
    states = torch.randn(16, 3)
    log_pi = policy(states).log_softmax(1)
    gradient = flat_grad((log_pi[:, 0] * states[:, 0]).mean(), retain_graph=True)
    kl_slope = flat_grad((log_pi.detach().exp() * (log_pi.detach() - log_pi)).sum(1).mean(), create_graph=True)
    direction = torch.zeros_like(gradient)
    for _ in range(4):
        direction += gradient - flat_grad(kl_slope @ direction.clone(), retain_graph=True)
    vector_to_parameters(parameters_to_vector(weights).detach() + 0.1 * direction, weights)
