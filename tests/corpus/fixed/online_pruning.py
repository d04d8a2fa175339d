import torch

torch.manual_seed(108)
PRUNE_EVERY = 10_000
w = torch.randn(4, requires_grad=True)
x = torch.randn(4)
opt = torch.optim.SGD([w], lr=1e-3)

for step in range(1, 10_011):
    loss = w.dot(w * x).abs()
    opt.zero_grad()
    loss.backward()
    if step % PRUNE_EVERY == 0:
        with torch.no_grad():
            w[w.abs() < 0.1] = 0
    opt.step()
