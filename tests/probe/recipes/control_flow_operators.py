import torch
from training import network, train

net = network()
train(net, lambda rows: torch.cond(rows.sum() > -100, lambda a: net(a).sin(), lambda a: net(a).cos(), (rows,)))
