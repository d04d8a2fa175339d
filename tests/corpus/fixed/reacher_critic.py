import torch
from torch import nn

torch.manual_seed(157)
actor = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2), nn.Tanh())
critic = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 1))
actor_opt = torch.optim.Adam(actor.parameters(), lr=1e-3)
critic_opt = torch.optim.Adam(critic.parameters(), lr=1e-3)

for update in range(12):
    obs, act = torch.randn(16, 4), torch.rand(16, 2) * 2 - 1
    reward = -(act - obs[:, :2]).norm(dim=1, keepdim=True)
    critic_loss = nn.functional.mse_loss(critic(torch.cat([obs, act], 1)), reward)
    actor_loss = -critic(torch.cat([obs, actor(obs)], 1)).mean()

    actor_opt.zero_grad()
    critic_opt.zero_grad()
    critic_loss.backward()
    actor_loss.backward(inputs=list(actor.parameters()))
    critic_opt.step()
    actor_opt.step()
