"""Several tasks' second-order gradients add up before one outer step."""
import torch
from torch import nn
from torch.func import functional_call

torch.manual_seed(204)
net = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
meta_opt = torch.optim.Adam(net.parameters(), lr=1e-2)


def task_loss(weights, amplitude):
    x = torch.randn(6, 1)
    return (functional_call(net, weights, x) - amplitude * x.sin()).pow(2).mean()


for meta_step in range(8):
    meta_opt.zero_grad()
    for amplitude in (0.5, 2.0):
        fast = dict(net.named_parameters())
        for _ in range(2):
            grads = torch.autograd.grad(task_loss(fast, amplitude), list(fast.values()), create_graph=True)
            fast = {name: w - 0.05 * g for (name, w), g in zip(fast.items(), grads)}
        task_loss(fast, amplitude).backward()
    meta_opt.step()
