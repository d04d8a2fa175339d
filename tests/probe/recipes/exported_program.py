import torch
from torch import nn
from training import digest, network, train, x

net = train(nn.Sequential(network(), nn.BatchNorm1d(2)))
for strict in (False, True):
    program = torch.export.export(net.eval(), (x,), dynamic_shapes=({0: torch.export.Dim("batch")},), strict=strict)
    print(program.graph, digest(program.module()(x[:3])))
train(net.train())
