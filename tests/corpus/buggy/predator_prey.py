import torch

torch.manual_seed(105)
observed = 1 + 0.1 * torch.randn(12, 2)
rates = torch.tensor([0.9, 1.1], requires_grad=True)
interaction = torch.tensor([[0.0, -1.0], [1.0, 0.0]])


def simulate(steps, dt=0.1):
    path = torch.zeros(steps, 2)
    path[0] = torch.tensor([1.2, 0.8])
    for t in range(steps - 1):
        now = path[t]
        path[t + 1] = now + dt * rates * now * (interaction @ (now - 1))
    return path


fit = torch.optim.Adam([rates], lr=0.05)
for i in range(6):
    fit.zero_grad()
    misfit = (simulate(12) - observed).square().mean()
    misfit.backward()
    fit.step()
print(rates.tolist())
