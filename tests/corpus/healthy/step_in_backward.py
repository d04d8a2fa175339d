"""Each parameter is stepped and cleared from its own hook, in the middle of the backward pass."""
import torch
from torch import nn

torch.manual_seed(227)
model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
optimizers = {p: torch.optim.Adam([p], lr=0.01) for p in model.parameters()}


def apply_now(parameter):
    optimizers[parameter].step()
    optimizers[parameter].zero_grad()


for p in model.parameters():
    p.register_post_accumulate_grad_hook(apply_now)

for step in range(12):
    x = torch.randn(10, 4)
    (model(x) - x[:, :1]).pow(2).mean().backward()
