import torch
from torch import nn

torch.manual_seed(0)
words = torch.randn(32, 6, 4)
is_real = (torch.arange(6) < torch.randint(3, 7, (32, 1))).float()
rating = words[:, 0, :1]

attend, readout = nn.Linear(4, 1, bias=False), nn.Linear(4, 1)
opt = torch.optim.SGD([*attend.parameters(), *readout.parameters()], lr=0.2)

for step in range(60):
    scores = attend(words).squeeze(2)
    scores /= 2
    weights = scores.softmax(dim=1)
    weights *= is_real
    summary = (weights.unsqueeze(2) * words).sum(dim=1)
    error = readout(summary)
    error -= rating
    loss = error.square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
