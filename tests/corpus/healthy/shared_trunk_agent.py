"""The trunk is in both optimizers on purpose, and each loss has a forward pass of its own."""
import torch
from torch import nn

torch.manual_seed(404)
trunk, policy, value = nn.Sequential(nn.Linear(3, 8), nn.ReLU()), nn.Linear(8, 2), nn.Linear(8, 1)
policy_opt = torch.optim.Adam([*trunk.parameters(), *policy.parameters()], lr=1e-3)
value_opt = torch.optim.Adam([*trunk.parameters(), *value.parameters()], lr=3e-3)

for update in range(14):
    states, actions, returns = torch.randn(12, 3), torch.randint(2, (12, 1)), torch.randn(12, 1)
    error = returns - value(trunk(states))
    value_opt.zero_grad()
    error.pow(2).mean().backward()
    value_opt.step()

    policy_loss = -(policy(trunk(states)).log_softmax(1).gather(1, actions) * error.detach()).mean()
    policy_opt.zero_grad()
    policy_loss.backward()
    policy_opt.step()
