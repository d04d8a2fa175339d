import numpy as np
import torch

torch.manual_seed(0)
readings = torch.linspace(0, 6, 20).sin() + 0.3 * torch.randn(20)
curve = torch.randn(20, requires_grad=True)
opt = torch.optim.SGD([curve], lr=1.0)

for step in range(30):
    opt.zero_grad()
    misfit = (curve - readings).square().mean()
    jumps = np.diff(curve.numpy())
    roughness = (jumps**2).mean()
    loss = misfit + 2 * roughness
    loss.backward()
    opt.step()
