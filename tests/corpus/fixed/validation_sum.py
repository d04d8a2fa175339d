import torch
from torch import nn

torch.manual_seed(401)
net = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))
optimizer = torch.optim.SGD(net.parameters(), lr=0.05)
training, held_out = torch.randn(4, 8, 4), torch.randn(24, 8, 4)

for epoch in range(2):
    for x in training:
        optimizer.zero_grad()
        (net(x) - x[:, :1]).pow(2).mean().backward()
        optimizer.step()

    net.eval()
    total = 0
    for x in held_out:
        total += (net(x) - x[:, :1]).pow(2).mean().detach()
    print(epoch, total.item() / len(held_out))
