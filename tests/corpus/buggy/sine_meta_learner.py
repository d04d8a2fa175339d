import torch

torch.manual_seed(113)
meta = [torch.randn(1, 8, requires_grad=True), torch.randn(8, 1, requires_grad=True)]
outer = torch.optim.Adam(meta, lr=1e-2)


def error(weights, x, phase):
    return (torch.tanh(x @ weights[0]) @ weights[1] - torch.sin(x + phase)).pow(2).mean()


for task in range(8):
    phase, support, query = torch.rand(1), torch.randn(5, 1), torch.randn(5, 1)
    fast = [w.clone() for w in meta]
    slopes = torch.autograd.grad(error(fast, support, phase), fast, create_graph=True)
    for i, slope in enumerate(slopes):
        fast[i] -= 0.01 * slope
    meta_grads = torch.autograd.grad(error(fast, query, phase), meta)
    for w, g in zip(meta, meta_grads):
        w.grad = g
    outer.step()
