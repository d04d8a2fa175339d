import torch
from torch.distributions import Normal

torch.manual_seed(0)
aim = torch.zeros(2, requires_grad=True)
opt = torch.optim.SGD([aim], lr=0.05)


def play(throws):
    landed = throws.detach().numpy()
    return torch.from_numpy(-((landed - [1.5, -1.0]) ** 2).sum(axis=1)).float()


for step in range(60):
    policy = Normal(aim, 0.5)
    throws = policy.rsample((32,))
    rewards = play(throws)
    advantages = rewards - rewards.mean()
    log_probs = policy.log_prob(throws).sum(dim=1)
    loss = -(log_probs * advantages).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(f"reward {rewards.mean():.2f}")
