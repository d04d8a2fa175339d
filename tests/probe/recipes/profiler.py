from torch.profiler import profile
from torch.utils.flop_counter import FlopCounterMode
from training import network, train

net = train(network())
with profile(profile_memory=True, with_stack=True) as run:
    train(net)
print(sorted((event.key, event.count) for event in run.key_averages() if event.key.startswith("aten::")))
with FlopCounterMode(display=False) as counter:
    train(net)
print(counter.get_total_flops())
