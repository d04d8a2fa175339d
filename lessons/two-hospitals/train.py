import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as bce

torch.manual_seed(0)
hospital = torch.randint(2, (64, 1)).float()
scans = torch.randn(64, 4) + hospital

encoder = nn.Sequential(nn.Linear(4, 3), nn.Tanh())
critic = nn.Linear(3, 1)
encoder_opt = torch.optim.SGD(encoder.parameters(), lr=0.2)
critic_opt = torch.optim.SGD(critic.parameters(), lr=0.2)

for step in range(60):
    features = encoder(scans)
    critic_loss = bce(critic(features.detach()), hospital)
    encoder_loss = bce(critic(features), 1 - hospital)

    critic_opt.zero_grad()
    critic_loss.backward()
    critic_opt.step()

    encoder_opt.zero_grad()
    encoder_loss.backward()
    encoder_opt.step()
