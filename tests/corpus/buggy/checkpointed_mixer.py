import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Mixer(nn.Module):
    def __init__(self, width=8, depth=2):
        super().__init__()
        self.embed = nn.Linear(3, width)
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(width, width), nn.SiLU()) for _ in range(depth))
        self.out = nn.Linear(width, 1)

    def forward(self, points):
        h = self.embed(points)
        for block in self.blocks:
            update = checkpoint(block, h, use_reentrant=True)
            h += update
        return self.out(h).squeeze(-1)


torch.manual_seed(111)
mixer = Mixer()
optim = torch.optim.Adam(mixer.parameters(), lr=1e-2)
for _ in range(8):
    points = torch.randn(20, 3)
    loss = (mixer(points) - points.norm(dim=1)).abs().mean()
    optim.zero_grad()
    loss.backward()
    optim.step()
