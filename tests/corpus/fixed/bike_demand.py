import torch
from torch import nn, optim


def train(model, weather, rentals, epochs):
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    schedule = optim.lr_scheduler.StepLR(optimizer, 2, gamma=0.5)
    for epoch in range(epochs):
        for x, y in zip(weather.split(10), rentals.split(10)):
            optimizer.zero_grad()
            loss = nn.functional.poisson_nll_loss(model(x).squeeze(1), y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        schedule.step()


torch.manual_seed(145)
weather = torch.randn(40, 3)
train(nn.Linear(3, 1), weather, torch.poisson(weather[:, 0].exp()), epochs=4)
