import torch
from torch import nn


class Backbone(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Linear(8, 12), nn.ReLU())
        self.fc = nn.Linear(12, 50)

    def forward(self, x):
        return self.fc(self.features(x))


torch.manual_seed(151)
model = Backbone()
model.fc = nn.Linear(12, 3)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)

flowers = torch.randn(30, 8)
species = flowers[:, :3].argmax(1)
for epoch in range(15):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(flowers), species)
    loss.backward()
    optimizer.step()
