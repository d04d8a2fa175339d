import torch


class TruncatedExp(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, grad):
        (result,) = ctx.saved_tensors
        return grad * result.clamp(max=1e4)


torch.manual_seed(118)
field = torch.nn.Linear(3, 1)
adam = torch.optim.Adam(field.parameters(), lr=0.03)
for it in range(10):
    samples = torch.rand(6, 5, 3)
    density = TruncatedExp.apply(field(samples))
    density = density.clamp(max=20.0)
    opacity = 1 - torch.exp(-0.2 * density.sum(1))
    loss = (opacity - 0.5).square().mean()
    adam.zero_grad()
    loss.backward()
    adam.step()
