import torch
from torch import nn
from training import network, train, x


@torch.compile(backend="eager", fullgraph=True)
def squash(values):
    return values.tanh() * 2


layer = nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True)
compiled = train(torch.compile(layer, backend="eager", fullgraph=True), inputs=x[None])
print(list(compiled.state_dict())[:1], compiled._orig_mod is layer)
net = network()
net.compile(backend="eager")
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
step = torch.compile(optimizer.step, backend="eager")
for _ in range(4):
    optimizer.zero_grad()
    squash(net(x)).square().mean().backward()
    step()
print(f"{sum(weight.sum().item() for weight in net.parameters()):.4f}")  # A compiled step may round differently.
