import copy

import torch
from torch import nn

torch.manual_seed(0)


net = nn.Sequential(nn.utils.weight_norm(nn.Linear(4, 4)), nn.Linear(4, 1))
ema = copy.deepcopy(net)
