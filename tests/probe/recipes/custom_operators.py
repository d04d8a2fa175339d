import torch
from training import network, train


@torch.library.custom_op("recipes::cube", mutates_args=())
def cube(values: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(values.numpy(force=True) ** 3)


cube.register_autograd(
    lambda ctx, grad: grad * 3 * ctx.saved_tensors[0] ** 2,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


class Noisy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values):
        ctx.noise = torch.rand_like(values)
        return values * ctx.noise

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.noise


net = network()
train(net, lambda rows: Noisy.apply(cube(net(rows))))
