import torch

torch.manual_seed(136)
scan = torch.randn(15, 2)
reference = scan @ torch.tensor([[0.8, 0.6], [-0.6, 0.8]])
angle = torch.tensor(0.1, requires_grad=True)
opt = torch.optim.SGD([angle], lr=0.2)


def rotation(theta):
    R = torch.zeros(2, 2, requires_grad=True)
    R[0, 0] = theta.cos()
    R[0, 1] = theta.sin()
    R[1, 0] = -theta.sin()
    R[1, 1] = theta.cos()
    return R


for _ in range(10):
    opt.zero_grad()
    residual = (scan @ rotation(angle) - reference).square().mean()
    residual.backward()
    opt.step()
