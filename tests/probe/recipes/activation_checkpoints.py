from functools import partial

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint, checkpoint_sequential, create_selective_checkpoint_contexts
from training import train

net = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.LayerNorm(4), nn.Linear(4, 2))
train(net, partial(checkpoint_sequential, net, 2, use_reentrant=False))
for kept in ([torch.ops.aten.addmm.default], [torch.ops.aten.detach.default, torch.ops.aten.sum.default]):
    selective = partial(create_selective_checkpoint_contexts, kept)
    train(net, lambda rows, f=selective: checkpoint(lambda a: net(a).exp(), rows, use_reentrant=False, context_fn=f))
