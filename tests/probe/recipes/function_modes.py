import torch
from training import network, train, x


class Log(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        seen.append(func.__name__)
        return func(*args, **(kwargs or {}))


class Logged(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        seen.append(func.__name__)
        return super().__torch_function__(func, types, args, kwargs)


seen = []
with Log():
    train(network())
train(network(), inputs=x.as_subclass(Logged))
print([name for name in seen if name != "__get__"])  # A subclass is also asked for such things as requires_grad.
torch.set_default_device("cpu")
train(network())
with torch.device("meta"):
    empty = network()
print(empty.to_empty(device="cpu")[0].weight.shape)
