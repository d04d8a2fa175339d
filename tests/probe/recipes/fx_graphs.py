import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import ShapeProp
from training import network, train, x

net = train(network())
graph = torch.fx.symbolic_trace(net)
ShapeProp(graph).propagate(x)
print(graph.code)
train(graph)


def gradient(weight):
    return torch.autograd.grad((x @ weight).add_(1).sqrt().sum(), weight)[0]


print(make_fx(gradient)(torch.ones(4, requires_grad=True)).code)
print(make_fx(lambda a: (a * a).sum() / a.sum(), tracing_mode="fake")(torch.ones(4, requires_grad=True)).code)
