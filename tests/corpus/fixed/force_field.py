import torch

torch.manual_seed(127)
potential = torch.nn.Sequential(torch.nn.Linear(3, 12), torch.nn.Softplus(), torch.nn.Linear(12, 1))
optimizer = torch.optim.Adam(potential.parameters(), lr=1e-2)


def predict(positions):
    positions = positions.clone().requires_grad_(True)
    energy = potential(positions).sum()
    (slope,) = torch.autograd.grad(energy, positions, create_graph=True)
    return energy, -slope


for frame in range(10):
    atoms = torch.randn(5, 3)
    energy, forces = predict(atoms)
    loss = (energy - atoms.pow(2).sum() / 2) ** 2 + (forces + atoms).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
