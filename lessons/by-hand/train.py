import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(32, 4)
y = x[:, :1] - x[:, 1:2]
present = torch.rand(32, 4) > 0.2
attention = nn.Linear(4, 4)
head = nn.Linear(4, 1)
opt = torch.optim.SGD([*attention.parameters(), *head.parameters()], lr=0.3)

for step in range(40):
    opt.zero_grad()
    scores = attention(x)
    weights = scores.softmax(dim=1)
    kept = weights.masked_fill_(~present, 0)
    output = head(kept * x)
    loss = (output - y).square().mean()
    loss.backward()
    opt.step()
