import torch
from torch import nn
from training import digest, network, train, x

net = train(network())
traced = torch.jit.trace(net, x)
print(traced.code, digest(traced(x)))
train(traced)
convolutional = nn.Sequential(nn.Conv1d(4, 2, 1), nn.BatchNorm1d(2), nn.ReLU(inplace=True))
print([node.kind() for node in torch.jit.trace(convolutional, x[..., None]).inlined_graph.nodes()])
print(torch.jit.trace(lambda rows: (rows * rows[0]).add_(1).sqrt(), x.abs().requires_grad_()).code)
