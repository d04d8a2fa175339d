import numpy as np
import torch

torch.manual_seed(0)
t = torch.linspace(0, 3, 20)
readings = torch.sin(2 * t) + 0.3 * torch.randn(20)
waves = torch.cos(torch.outer(t, torch.arange(12)))
w = torch.randn(12, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.2)

for step in range(30):
    opt.zero_grad()
    curve = waves @ w
    misfit = (curve - readings).square().mean()
    jumps = np.diff(curve.numpy())
    roughness = (jumps**2).mean()
    loss = misfit + 2 * roughness
    loss.backward()
    opt.step()
