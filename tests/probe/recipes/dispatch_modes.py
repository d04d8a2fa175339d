import torch
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from training import network, train


class Log(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        seen.append(str(func))
        return func(*args, **(kwargs or {}))


seen = []
with Log():
    train(network())
print(seen)
with FakeTensorMode():
    fake = nn.Linear(4, 2)
    fake(torch.ones(3, 4)).sqrt().sum().backward()
print(fake.weight.grad.shape)
train(network())
