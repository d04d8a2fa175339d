from collections import OrderedDict

import torch

torch.manual_seed(102)
echoes = torch.randn(40, 12)
is_mine = (echoes[:, :3].sum(1) > 0).long()

net = torch.nn.Sequential(OrderedDict(
    project=torch.nn.Linear(12, 16),
    squash=torch.nn.Tanh(),
    leak=torch.nn.LeakyReLU(0.2, inplace=True),
    classify=torch.nn.Linear(16, 2),
))
criterion = torch.nn.CrossEntropyLoss()
sgd = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)

for it in range(12):
    scores = net(echoes)
    cost = criterion(scores, is_mine)
    sgd.zero_grad()
    cost.backward()
    sgd.step()
print("accuracy", (scores.argmax(1) == is_mine).float().mean().item())
