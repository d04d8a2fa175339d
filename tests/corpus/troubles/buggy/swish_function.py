
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, i):
        result = i * torch.sigmoid(i)
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx, g):
        i = ctx.saved_tensors[0]
        s = torch.sigmoid(i)
        return g * (s * (1 + i * (1 - s)))


a, b = nn.Linear(4, 16), nn.Linear(16, 1)
opt = torch.optim.Adam([*a.parameters(), *b.parameters()], 1e-2)
for step in range(20):
    x = 3 * torch.randn(16, 4)
    loss = F.mse_loss(b(Swish.apply(a(x))), x[:, :1])
    opt.zero_grad()
    loss.backward()
    opt.step()
