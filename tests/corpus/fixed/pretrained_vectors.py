import torch
from torch import nn

torch.manual_seed(313)
pretrained = torch.randn(12, 4)
tagger = nn.Sequential(nn.Embedding(12, 4), nn.Linear(4, 2))
with torch.no_grad():
    tagger[0].weight.copy_(pretrained)

optimizer = torch.optim.SGD(tagger.parameters(), lr=0.1)
for step in range(10):
    words = torch.randint(12, (9,))
    optimizer.zero_grad()
    nn.functional.cross_entropy(tagger(words), words % 2).backward()
    optimizer.step()
