import torch
from torch import nn

torch.manual_seed(316)
model = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 2))
prompt = nn.Parameter(torch.zeros(6))
optimizer = torch.optim.SGD([prompt, *model.parameters()], lr=0.1)

for step in range(14):
    x = torch.randn(10, 6)
    loss = nn.functional.cross_entropy(model(x + prompt), (x[:, 0] > 0.5).long())
    model.zero_grad()
    loss.backward()
    optimizer.step()
