import torch
from torch import nn

torch.manual_seed(312)
model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Linear(6, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def adapt(x):
    logits = model(x)
    entropy = -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()
    entropy.backward()
    optimizer.step()
    optimizer.zero_grad()
    return logits


with torch.no_grad():
    for batch in torch.randn(8, 10, 4):
        print(adapt(batch).argmax(1).tolist())
