import torch
from torch import nn

torch.manual_seed(0)
rooms = torch.eye(5)
critic = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1))
opt = torch.optim.SGD(critic.parameters(), lr=0.05)

room = 0
value = critic(rooms[room])
for step in range(150):
    next_room = (room + 1) % 5
    reward = float(next_room == 0)
    next_value = critic(rooms[next_room])
    target = reward + 0.5 * next_value.detach()
    loss = (value - target).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    room = next_room
    value = next_value
