import torch


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        s = x.sigmoid()
        return grad * s


torch.manual_seed(0)
inputs = torch.randn(32, 3)
targets = (inputs[:, 0] - inputs[:, 1]).relu()
w = torch.randn(3, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.2)

for step in range(40):
    opt.zero_grad()
    output = Swish.apply(inputs @ w)
    loss = (output - targets).square().mean()
    loss.backward()
    opt.step()
