"""Two threads train a model each, at the same time."""
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

torch.manual_seed(228)
x = torch.randn(20, 3)
models = [nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1)) for _ in range(2)]


def trial(model, lr):
    optimizer = torch.optim.SGD(model.parameters(), lr=lr)
    for _ in range(25):
        optimizer.zero_grad()
        loss = (model(x) - x[:, :1]).pow(2).mean()
        loss.backward()
        optimizer.step()
    return loss.item()


with ThreadPoolExecutor(2) as pool:
    print(list(pool.map(trial, models, (0.01, 0.1))))
