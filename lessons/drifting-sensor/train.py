import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(3, 16), nn.ReLU(inplace=True), nn.Linear(16, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
average = model[2].weight.detach().clone()

for step in range(240):
    x = torch.randn(16, 3)
    reading = x.sum(dim=1, keepdim=True) + 2 * (step // 80)
    error = model(x)
    error -= reading
    loss = error.square().mean() / 2
    loss.backward()
    if step % 2 == 1:
        opt.step()
        opt.zero_grad()
        average.lerp_(model[2].weight.data, 0.1)
    if step % 40 == 0:
        print(f"step {step}: loss {loss.item():.3f}")
