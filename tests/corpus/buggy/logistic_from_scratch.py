import torch

torch.manual_seed(147)
marks = torch.randn(30, 2)
admitted = (marks.sum(1) > 0).float()
w = torch.zeros(2, requires_grad=True)
b = torch.zeros(1, requires_grad=True)

for t in range(15):
    p = torch.sigmoid(marks @ w + b)
    nll = -(admitted * p.log() + (1 - admitted) * (1 - p).log()).mean()
    nll.backward()
    with torch.no_grad():
        w -= 0.05 * w.grad
        b -= 0.05 * b.grad
