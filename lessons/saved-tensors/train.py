import torch

torch.manual_seed(0)
x = torch.randn(16, 3)
y = 1 + torch.exp(x @ torch.tensor([0.5, -0.5, 0.2]) - 0.5)
w = torch.tensor([-0.3, 0.4, 0.1], requires_grad=True)
opt = torch.optim.SGD([w], lr=0.2)

for step in range(30):
    opt.zero_grad()
    score = x @ w
    score -= 0.5
    rate = torch.exp(score)
    rate += 1
    loss = (rate - y).square().mean()
    loss.backward()
    opt.step()
