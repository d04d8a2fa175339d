
import torch
from torch import nn

torch.manual_seed(0)

actor = nn.Linear(3, 2)
opt = torch.optim.Adam(actor.parameters(), 0.2)
for step in range(300):
    mu, ls = actor(torch.rand(32, 3)).chunk(2, 1)
    d = torch.distributions.Normal(mu, ls.clamp(-5, 1).exp(), validate_args=False)
    u = d.rsample()
    a = torch.tanh(u)
    logp = d.log_prob(u) - torch.log(1 - a**2)
    loss = (0.001 * logp - u).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
