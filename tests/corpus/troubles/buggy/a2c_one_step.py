
import torch
from torch import nn

torch.manual_seed(0)

critic = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
actor = nn.Linear(3, 2)
opt = torch.optim.Adam([*critic.parameters(), *actor.parameters()], 1e-2)
s = torch.randn(3)
for t in range(40):
    d = torch.distributions.Categorical(logits=actor(s))
    a = d.sample()
    s2 = torch.randn(3)
    reward, done = float(a), t % 10 == 9
    advantage = reward + (1 - done) * 0.99 * critic(s2) - critic(s)
    loss = advantage.pow(2).mean() - d.log_prob(a) * advantage.detach()
    opt.zero_grad()
    loss.backward()
    opt.step()
    s = s2
