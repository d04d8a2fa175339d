import numpy as np
import torch

rng = np.random.default_rng(315)
torch.manual_seed(315)
table = rng.normal(size=(20, 4))
w = torch.zeros(3, dtype=torch.float64, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.1)

for epoch in range(10):
    rows = torch.as_tensor(table)
    loss = (rows[:, :3] @ w - rows[:, 3]).pow(2).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    rng.shuffle(table)
