
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Lin(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x @ w.t()

    @staticmethod
    def backward(ctx, g):
        x, w = ctx.saved_tensors
        gx = g @ w
        gw = x.t() @ g
        return gx, gw


w = nn.Parameter(torch.randn(5, 5) * 0.3)
opt = torch.optim.SGD([w], 0.05)
for step in range(20):
    x = torch.randn(16, 5)
    loss = F.mse_loss(Lin.apply(x, w), x.roll(1, 1))
    opt.zero_grad()
    loss.backward()
    opt.step()
