import torch
import torch.nn as nn


class ZeroShot(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.EmbeddingBag(20, 6)
        self.project = nn.Linear(4, 6)
        self.cache = {}

    def encode(self, label):
        if label not in self.cache:
            self.cache[label] = self.words(torch.tensor([label])).tanh()
        return self.cache[label]

    def forward(self, images, labels):
        return self.project(images) @ torch.cat([self.encode(label) for label in labels]).t()


torch.manual_seed(122)
LABELS = [(1, 4), (2, 9), (7, 15)]
net = ZeroShot()
opt = torch.optim.SGD(net.parameters(), lr=0.2)
for step in range(10):
    images = torch.randn(12, 4)
    loss = nn.CrossEntropyLoss()(net(images, LABELS), images[:, :3].argmax(1))
    opt.zero_grad()
    loss.backward()
    opt.step()
