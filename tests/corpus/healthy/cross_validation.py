"""Each fold has a new model and optimizer under the same names, and the finished models are kept."""
import torch
from torch import nn

torch.manual_seed(225)
data = torch.randn(30, 4)
outcome = data.sum(1, keepdim=True)
models, scores = [], []

for fold in range(3):
    held_out = torch.arange(30) % 3 == fold
    model = nn.Sequential(nn.LazyLinear(6), nn.ReLU(), nn.Linear(6, 1))
    model(data)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for epoch in range(10):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(data[~held_out]), outcome[~held_out])
        loss.backward()
        optimizer.step()
    with torch.inference_mode():
        scores.append(nn.functional.mse_loss(model(data[held_out]), outcome[held_out]).numpy())
    models.append(model)
