"""A bounded window keeps a few spent losses, and the best one is kept for ever: nothing grows."""
from collections import deque

import torch

torch.manual_seed(220)
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
recent, history, best = deque(maxlen=5), [], float("inf")

for step in range(70):
    x = torch.randn(8, 3)
    loss = (model(x) - x[:, :1]).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    recent.append(loss)
    history.append(loss.detach())
    best = min(best, loss)
print(torch.stack(list(recent)).mean().item(), best.item(), len(history))
