import numpy as np
import torch

rng = np.random.default_rng(141)
torch.manual_seed(141)
recordings = rng.normal(size=(13, 8, 5)).astype("float32")
staging = recordings[0].copy()
net = torch.nn.Linear(5, 1)
opt = torch.optim.SGD(net.parameters(), lr=0.1)

for i in range(12):
    batch = torch.from_numpy(staging).clone()
    loss = (net(batch)[:, 0] - batch.sum(1)).pow(2).mean()
    staging[:] = recordings[i + 1]
    opt.zero_grad()
    loss.backward()
    opt.step()
print(loss.item())
