"""In-place writes to tensors that no backward pass needs: slices of a fresh tensor, masks before softmax, residuals."""
import torch
from torch import nn

torch.manual_seed(219)
queries, values = nn.Linear(4, 4), nn.Linear(4, 4)
optimizer = torch.optim.Adam([*queries.parameters(), *values.parameters()], lr=0.01)
mask = torch.ones(5, 5, dtype=torch.bool).triu(1)

for step in range(12):
    x = torch.randn(5, 4)
    scores = queries(x) @ x.T
    scores /= 2
    scores.masked_fill_(mask, float("-inf"))
    mixed = scores.softmax(1) @ values(x)
    mixed += x
    pooled = torch.zeros(2, 4)
    pooled[0], pooled[1] = mixed[:2].sum(0), mixed[2:].sum(0)
    loss = pooled.relu_().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
