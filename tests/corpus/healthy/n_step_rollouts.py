"""Lists hold live graphs for five steps, on purpose, and one loss trains the trunk and both heads."""
import torch
from torch import nn

torch.manual_seed(212)
trunk, pi, v = nn.Sequential(nn.Linear(2, 8), nn.Tanh()), nn.Linear(8, 2), nn.Linear(8, 1)
optimizer = torch.optim.RMSprop(nn.ModuleList([trunk, pi, v]).parameters(), lr=3e-3)
state, rollout = torch.zeros(2), []

for t in range(1, 61):
    features = trunk(state)
    dist = torch.distributions.Categorical(logits=pi(features))
    action = dist.sample()
    state = 0.9 * state + torch.tensor([action.item() - 0.5, 0.1])
    rollout.append((dist.log_prob(action), v(features), state[0].item()))
    if t % 5 == 0:
        future, loss = v(trunk(state)).item(), 0
        for log_prob, value, reward in reversed(rollout):
            future = reward + 0.9 * future
            advantage = future - value
            loss = loss - log_prob * advantage.detach() + advantage.pow(2)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        rollout.clear()
