import torch
from torch import nn
from torch.nn.functional import cross_entropy

torch.manual_seed(0)
petals = torch.randn(90, 4)
species = petals[:, :3].argmax(dim=1)

model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(inplace=True), nn.Linear(16, 10))
model[0].requires_grad_(False)
opt = torch.optim.SGD(model.parameters(), lr=0.5)
model[2] = nn.Linear(16, 3)

for step in range(60):
    loss = cross_entropy(model(petals), species)
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step % 15 == 0:
        print(f"step {step}: loss {loss.item():.4f}")
