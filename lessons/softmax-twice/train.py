import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x = torch.randn(64, 3)
labels = x.argmax(dim=1)
model = nn.Linear(3, 3)
opt = torch.optim.SGD(model.parameters(), lr=1.0)

for step in range(80):
    opt.zero_grad()
    output = model(x).softmax(dim=1)
    loss = F.cross_entropy(output, labels)
    loss.backward()
    opt.step()
