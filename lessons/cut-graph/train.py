import torch
from torch import nn

torch.manual_seed(0)
baskets = [torch.randn(length, 4) for length in (2, 5, 3)]
prices = [basket[:, 0].sum() - basket[:, 1].sum() for basket in baskets]
model = nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.02)

for step in range(100):
    opt.zero_grad()
    errors = []
    for basket, price in zip(baskets, prices):
        errors.append((model(basket).sum() - price).square())
    loss = torch.tensor(errors).mean()
    loss.backward()
    opt.step()
