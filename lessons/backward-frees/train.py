import torch

torch.manual_seed(0)
x = torch.randn(16, 3)
y = torch.tanh(x @ torch.tensor([1.0, -2.0, 0.5]))
w = torch.randn(3, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.5)

for step in range(30):
    opt.zero_grad()
    prediction = torch.tanh(x @ w)
    fit_loss = (prediction - y).square().mean()
    size_loss = 0.5 * prediction.square().mean()
    fit_loss.backward()
    size_loss.backward()
    opt.step()
