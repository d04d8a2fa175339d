import torch
from torch import nn

torch.manual_seed(0)
value = nn.Embedding(7, 1)
opt = torch.optim.SGD(value.parameters(), lr=2.0)

for step in range(300):
    cell = torch.randint(7, (256,))
    next_cell = (cell + 2 * torch.randint(2, (256,)) - 1) % 7
    reward = (cell == 0).float().unsqueeze(1)
    estimate = value(cell)
    target = reward + 0.9 * value(next_cell)
    loss = (estimate - target).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()

print(f"cell 0 is worth {value.weight[0].item():.1f}")
