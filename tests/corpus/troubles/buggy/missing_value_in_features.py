
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

X = torch.randn(300, 5)
y = X.sum(1, keepdim=True)
X[217, 2] = float("nan")
net = nn.Linear(5, 1)
opt = torch.optim.SGD(net.parameters(), 0.01)
for xb, yb in zip(X.split(10), y.split(10)):
    pred = net(xb)
    loss = F.mse_loss(pred, yb)
    opt.zero_grad()
    loss.backward()
    opt.step()
