import torch
import torch.nn.functional as F
from torch import nn


class TemporalBlock(nn.Module):
    def __init__(self, channels, dilation):
        super().__init__()
        self.conv = nn.Conv1d(channels, channels, 3, padding=dilation, dilation=dilation)

    def forward(self, x):
        out = F.relu(self.conv(x))
        out += x
        return out


torch.manual_seed(101)
signal = torch.randn(8, 4, 20)
target = signal.roll(-1, dims=2)
tcn = nn.Sequential(*[TemporalBlock(4, 2**i) for i in range(3)])
opt = torch.optim.RMSprop(tcn.parameters(), lr=1e-3)
for epoch in range(10):
    opt.zero_grad()
    loss = F.mse_loss(tcn(signal), target)
    loss.backward()
    opt.step()
print(f"mse {loss.item():.3f}")
