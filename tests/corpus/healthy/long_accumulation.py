"""One step an epoch, from a loss summed over forty graphs that all stay alive until then."""
import torch

torch.manual_seed(409)
molecules = [torch.randn(2 + i % 4, 3) for i in range(40)]
readout = torch.nn.Linear(3, 1)
optimizer = torch.optim.Rprop(readout.parameters())

for epoch in range(5):
    total = 0
    for atoms in molecules:
        total += (readout(atoms).sum() - atoms[:, 0].sum()) ** 2
    optimizer.zero_grad()
    total.backward()
    optimizer.step()
