import numpy as np
import torch
from torch import nn

torch.manual_seed(140)
actor = nn.Sequential(nn.Linear(1, 6), nn.Tanh(), nn.Linear(6, 1))
optimizer = torch.optim.Adam(actor.parameters(), lr=0.02)
temperature = np.array([3.0], dtype=np.float32)

for minute in range(12):
    state = torch.tensor(temperature)
    heating = actor(state)
    temperature = temperature + 0.2 * heating.detach().cpu().numpy()
    discomfort = (state + heating).pow(2).sum()
    optimizer.zero_grad()
    discomfort.backward()
    optimizer.step()
