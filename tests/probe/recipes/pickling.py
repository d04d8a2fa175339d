import copy
import pickle

import torch
from torch import nn
from training import train, x


class Net(nn.Linear):
    pass


net = Net(4, 2)
optimizer = torch.optim.Adam(net.parameters())
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
for _ in range(4):
    optimizer.zero_grad()
    net(x).square().mean().backward()
    optimizer.step()
    scheduler.step()
torch.save({"net": net, "optimizer": optimizer, "scheduler": scheduler.state_dict()}, "whole.pt")
functions = [nn.utils.clip_grad_value_, nn.utils.clip_grad_norm_, torch.compile, torch.Tensor.backward, Net.train]
print(len(pickle.loads(pickle.dumps(functions))))
train(copy.deepcopy(net))
train(pickle.loads(pickle.dumps(net)))
saved = torch.load("whole.pt", weights_only=False, mmap=True)["net"]
net.load_state_dict(saved.state_dict(), assign=True)
train(net)
torch.__future__.set_swap_module_params_on_conversion(True)
net.load_state_dict(saved.state_dict())
train(net.double(), inputs=x.double())
