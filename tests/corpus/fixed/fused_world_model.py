import torch
from torch import nn

torch.manual_seed(144)
dynamics = nn.Sequential(nn.Linear(5, 12), nn.Tanh(), nn.Linear(12, 3))
planner = nn.Linear(3, 2)
dynamics_opt = torch.optim.AdamW(dynamics.parameters(), lr=0.02, fused=True)
planner_opt = torch.optim.AdamW(planner.parameters(), lr=0.02, fused=True)

for update in range(10):
    s, a = torch.randn(16, 3), torch.randn(16, 2)
    model_loss = (dynamics(torch.cat([s, a], 1)) - s - a.sum(1, keepdim=True)).pow(2).mean()

    dynamics_opt.zero_grad()
    model_loss.backward()
    dynamics_opt.step()

    plan_loss = dynamics(torch.cat([s, planner(s)], 1)).pow(2).mean()
    planner_opt.zero_grad()
    plan_loss.backward()
    planner_opt.step()
