import torch
from torch import autograd, nn

torch.manual_seed(138)
sdf = nn.Sequential(nn.Linear(2, 16), nn.Softplus(beta=5), nn.Linear(16, 1))
optimizer = torch.optim.Adam(sdf.parameters(), lr=1e-2)

for step in range(10):
    xy = torch.randn(20, 2, requires_grad=True)
    distance = sdf(xy)
    normals = autograd.grad(distance.sum(), xy, create_graph=True)[0]
    eikonal = (normals.norm(dim=1) - 1).pow(2).mean()
    on_circle = sdf(nn.functional.normalize(xy.detach(), dim=1)).abs().mean()
    optimizer.zero_grad()
    (on_circle + 0.1 * eikonal).backward()
    optimizer.step()
