
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Linear(5, 4)
opt = torch.optim.Adam(net.parameters(), 1e-2)
for step in range(20):
    probs = net(torch.randn(10, 3, 5)).softmax(2)
    loss = F.ctc_loss(probs.permute(0, 1, 2).log_softmax(2), torch.randint(1, 4, (3, 3)), [10] * 3, [3] * 3)
    opt.zero_grad()
    loss.backward()
    opt.step()
