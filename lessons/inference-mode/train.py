import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(64, 4)
y = (x[:, :1] - x[:, 1:2]).tanh()
backbone = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Dropout(0.2))
head = nn.Linear(16, 1)
opt = torch.optim.SGD(head.parameters(), lr=0.1)

backbone.eval()
with torch.inference_mode():
    features = backbone(x)

for step in range(40):
    opt.zero_grad()
    loss = (head(features) - y).square().mean()
    loss.backward()
    opt.step()
