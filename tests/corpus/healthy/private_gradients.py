"""torch.func gives per-sample gradients, which are clipped and assigned to .grad: no backward and no zero_grad."""
import torch
from torch import nn
from torch.func import functional_call, grad, vmap

torch.manual_seed(215)
model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def one_loss(weights, record):
    return (functional_call(model, weights, record) - record[0]).pow(2).sum()


for step in range(10):
    weights = {name: p.detach() for name, p in model.named_parameters()}
    each = vmap(grad(one_loss), in_dims=(None, 0))(weights, torch.randn(8, 4))
    for name, p in model.named_parameters():
        p.grad = each[name].clamp(-1, 1).mean(0) + 0.01 * torch.randn_like(p)
    optimizer.step()
