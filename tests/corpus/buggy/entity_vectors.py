import torch
from torch import nn

torch.manual_seed(103)
entities = nn.Embedding(30, 8, max_norm=1.0)
relation = nn.Linear(8, 8, bias=False)
heads = torch.randint(30, (16,))
tails = (heads + 1) % 30
optimizer = torch.optim.Adagrad([*entities.parameters(), *relation.parameters()], lr=0.1)

for step in range(10):
    candidates = relation(entities.weight)
    query = entities(heads)
    loss = nn.functional.cross_entropy(query @ candidates.T, tails)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(loss.item())
