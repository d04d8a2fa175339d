import torch
from training import digest, network, train, x

net = network()
net[0].register_forward_pre_hook(lambda module, args: (args[0] * 2,))
net[0].register_forward_hook(lambda module, args, output: output + 1)
net[2].register_full_backward_hook(lambda module, inputs, outputs: print(digest(*outputs)))
net[2].weight.register_hook(lambda grad: grad.clamp(-0.1, 0.1))
train(net)
with torch.autograd.graph.saved_tensors_hooks(lambda tensor: print(tensor.shape) or tensor.clone(), lambda t: t):
    train(network(), steps=1)
with torch.autograd.graph.save_on_cpu():
    train(network())

fused = network()
optimizers = {weight: torch.optim.Adam([weight]) for weight in fused.parameters()}


def step(weight):
    optimizers[weight].step()
    optimizers[weight].zero_grad()


for weight in optimizers:
    weight.register_post_accumulate_grad_hook(step)
for _ in range(4):
    fused(x).square().mean().backward()
print(digest(*fused.parameters()))
