import torch
from torch import nn

torch.manual_seed(311)
pose = nn.Linear(8, 7)
optimizer = torch.optim.Adam(pose.parameters())

for step in range(10):
    frames, truth = torch.randn(6, 8), torch.randn(6, 7)
    out = pose(frames)
    position = nn.functional.mse_loss(out[:, :3], truth[:, :3])
    rotation = nn.functional.mse_loss(out[:, 3:], truth[:, 3:])
    loss = torch.as_tensor(position + 10 * rotation)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
