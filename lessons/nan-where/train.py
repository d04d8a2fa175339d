import torch

torch.manual_seed(0)
x = torch.randn(32, 3)
y = (x[:, 0] - x[:, 1]).clamp(max=1.5)
w = torch.randn(3, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.1)

for step in range(40):
    opt.zero_grad()
    score = x @ w
    root = score.sqrt()
    output = torch.where(score > 1, 2 * root - 1, score)
    loss = (output - y).square().mean()
    loss.backward()
    opt.step()
