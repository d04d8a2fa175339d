import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

torch.manual_seed(0)
points = torch.randn(64, 2)
labels = (points[:, :1] * points[:, 1:] > 0).float()
model = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1))
opt = torch.optim.Adam(model.parameters(), lr=0.03)

for step in range(200):
    opt.zero_grad()
    x = points.clone().requires_grad_()
    score = model(x)
    fit_loss = binary_cross_entropy_with_logits(score, labels)
    fit_loss.backward()

    (slope,) = torch.autograd.grad(score.sum(), x, create_graph=True)
    penalty = 0.1 * slope.square().mean()
    penalty.backward()
    opt.step()
