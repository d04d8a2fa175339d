"""One loss and two optimizers, because the embedding's gradient is sparse."""
import torch
from torch import nn

torch.manual_seed(217)
items, tower = nn.Embedding(40, 5, sparse=True, max_norm=2.0), nn.Linear(5, 1)
sparse_opt = torch.optim.SparseAdam(items.parameters(), lr=0.05)
dense_opt = torch.optim.Adam(tower.parameters(), lr=0.01)

for step in range(15):
    ids = torch.randint(40, (10,))
    fit = (tower(items(ids))[:, 0] - ids % 5).pow(2).mean()
    decay = 1e-3 * tower.weight.pow(2).sum()
    loss = fit + decay
    sparse_opt.zero_grad()
    dense_opt.zero_grad()
    loss.backward()
    sparse_opt.step()
    dense_opt.step()
