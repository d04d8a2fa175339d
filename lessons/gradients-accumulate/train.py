import torch

torch.manual_seed(0)
x = torch.randn(16, 3)
y = x @ torch.tensor([1.0, -2.0, 0.5])
w = torch.zeros(3, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.1)

for step in range(30):
    loss = (x @ w - y).square().mean()
    loss.backward()
    opt.step()
