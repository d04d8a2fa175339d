import torch

torch.manual_seed(0)
x = torch.randn(16, 3)
y = 5 * torch.sigmoid(x.sum(dim=1))
w = torch.zeros(3, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.3)

for _ in range(20):
    opt.zero_grad()
    stars = torch.sigmoid(x @ w)
    stars *= 5
    loss = (stars - y).square().mean()
    loss.backward()
    opt.step()
