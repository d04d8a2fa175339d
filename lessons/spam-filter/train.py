import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy

torch.manual_seed(0)
counts = torch.randn(128, 6)
is_spam = (counts[:, :1] + counts[:, 1:2] > 0).float()

model = nn.Linear(6, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.5)

for step in range(60):
    chance = model(counts).sigmoid()
    guess = (chance > 0.5).float()
    accuracy = (guess == is_spam).float().mean().item()
    loss = binary_cross_entropy(guess, is_spam)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"accuracy {accuracy:.2f}")
