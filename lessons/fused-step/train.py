import torch
from torch import nn

torch.manual_seed(0)
simulator = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
thrower = nn.Linear(1, 1)
simulator_opt = torch.optim.Adam(simulator.parameters(), lr=0.03, fused=True)
thrower_opt = torch.optim.Adam(thrower.parameters(), lr=0.01)

for step in range(300):
    force = 4 * torch.rand(32, 1) - 2
    goal = torch.rand(32, 1)
    simulator_loss = (simulator(force) - 2 * force.tanh()).square().mean()
    miss_loss = (simulator(thrower(goal)) - goal).square().mean()

    simulator_opt.zero_grad()
    simulator_loss.backward()
    simulator_opt.step()

    thrower_opt.zero_grad()
    miss_loss.backward()
    thrower_opt.step()
