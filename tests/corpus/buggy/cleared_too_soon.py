import torch
import torch.nn as nn

torch.manual_seed(153)
X = torch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
Y = torch.tensor([[0.0], [1.0], [1.0], [0.0]])
xor = nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 1))
optimiser = torch.optim.Adam(xor.parameters(), lr=0.05)

for epoch in range(20):
    loss = nn.BCEWithLogitsLoss()(xor(X), Y)
    loss.backward()
    optimiser.zero_grad()
    optimiser.step()
print("final loss", loss.item())
