import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(132)
payments = torch.randn(48, 5)
loader = DataLoader(TensorDataset(payments, (payments[:, :1] > 0.8).float()), batch_size=12, shuffle=True)
detector = nn.Sequential(nn.Linear(5, 1), nn.Sigmoid())
optimizer = torch.optim.SGD(detector.parameters(), lr=0.3)

for epoch in range(3):
    for batch, is_fraud in loader:
        risk = detector(batch)
        flagged = (risk > 0.5).float()
        loss = nn.functional.binary_cross_entropy(flagged, is_fraud)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(epoch, flagged.eq(is_fraud).float().mean().item())
