import torch

torch.manual_seed(128)
theta = torch.randn(3, requires_grad=True)
opt = torch.optim.SGD([theta], lr=1e-4)
anchor = torch.zeros(3)

for step in range(1, 10_011):
    if step % 9_999 == 0:
        anchor = theta.tanh()
    loss = torch.dist(theta, anchor)
    opt.zero_grad()
    loss.backward()
    opt.step()
