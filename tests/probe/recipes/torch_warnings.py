import warnings

import torch
from torch import nn
from training import network, train, x

net = train(network())
optimizer = torch.optim.SGD(net.parameters())
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("default")
    for _ in range(2):
        nn.functional.mse_loss(x[:, :1], x)
        nn.functional.mse_loss(x[:, :1], x)
        nn.functional.softmax(x)
        nn.Softmax()(x)
        nn.MSELoss()(x[:, :1], x)
        x[:1, :1].std()
        torch.tensor(x)
        assert net(x).grad is None
        torch.optim.lr_scheduler.StepLR(optimizer, 1).step()
        nn.utils.clip_grad_norm_(iter(()), 1.0)
    warnings.filterwarnings("ignore", module="__main__")
    x[:1, :1].var()
for warning in caught:
    print(warning.filename, warning.lineno, str(warning.message)[:40])
