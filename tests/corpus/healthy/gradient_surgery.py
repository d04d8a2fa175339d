"""Two task gradients are taken from one graph, projected apart, and written to .grad by hand."""
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

torch.manual_seed(403)
net = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2))
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)

for step in range(14):
    x = torch.randn(10, 4)
    gradients = []
    for task_loss in (net(x) - x[:, :2]).pow(2).mean(0):
        optimizer.zero_grad()
        task_loss.backward(retain_graph=True)
        gradients.append(parameters_to_vector(p.grad for p in net.parameters()))
    a, b = gradients
    merged = a + b - a.dot(b).clamp(max=0) * (a / a.dot(a) + b / b.dot(b))
    for p, part in zip(net.parameters(), merged.split([p.numel() for p in net.parameters()])):
        p.grad.copy_(part.view_as(p))
    optimizer.step()
