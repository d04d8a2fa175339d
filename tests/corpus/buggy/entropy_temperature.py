import torch
from torch import nn

torch.manual_seed(159)
policy = nn.Linear(3, 4)
log_alpha = torch.zeros(1, requires_grad=True)
policy_opt = torch.optim.Adam(policy.parameters(), lr=0.01)
alpha_opt = torch.optim.Adam([log_alpha], lr=0.01)
TARGET_ENTROPY = 0.7

for update in range(12):
    states = torch.randn(10, 3)
    q_values = states[:, :1] * torch.arange(4.0)
    log_pi = policy(states).log_softmax(1)
    entropy = -(log_pi.exp() * log_pi).sum(1).mean()
    policy_loss = -(log_pi.exp() * q_values).sum(1).mean() - log_alpha.exp().item() * entropy
    alpha_loss = log_alpha.exp() * (entropy - TARGET_ENTROPY)

    policy_opt.zero_grad()
    alpha_opt.zero_grad()
    policy_loss.backward(retain_graph=True)
    alpha_loss.backward()
    policy_opt.step()
    alpha_opt.step()
