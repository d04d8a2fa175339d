import torch
from torch import nn


class LeakyNeurons(nn.Module):
    def __init__(self):
        super().__init__()
        self.potential = 0.0

    def forward(self, current):
        self.potential = 0.8 * self.potential + current
        return torch.sigmoid(4 * (self.potential - 1))


torch.manual_seed(124)
snn = nn.Sequential(nn.Linear(7, 10), LeakyNeurons(), nn.Linear(10, 3))
optimizer = torch.optim.Adamax(snn.parameters(), lr=0.01)
for sample in range(8):
    snn[1].potential = 0.0
    pixels, digit = torch.rand(5, 7), torch.randint(3, (5,))
    rate = sum(snn(torch.bernoulli(pixels)) for _ in range(4)) / 4
    loss = nn.functional.cross_entropy(rate, digit)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
