import torch
from torch import nn
from torch.nn.functional import normalize

torch.manual_seed(0)
ratings = torch.randn(20, 3) @ torch.randn(3, 12)
seen = torch.rand(20, 12) < 0.7

viewers = nn.Parameter(torch.randn(20, 3))
films = nn.Parameter(torch.randn(12, 3))
opt = torch.optim.SGD([viewers, films], lr=1.0)
known = ratings[seen]
directions = normalize(films, dim=1)

for step in range(80):
    predicted = viewers @ directions.T
    loss = (predicted[seen] - known).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"loss {loss.item():.3f}")
