import torch
from torch import nn
from training import digest, network, train, x

layer = train(nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True), inputs=x[None])
scripted = torch.jit.script(layer.eval())
print(digest(scripted(x[None]), torch.jit.freeze(scripted)(x[None])))
print(digest(torch.jit.script(nn.MultiheadAttention(4, 2))(x, x, x)[0]))
scripted.save("scripted.pt")
print(digest(torch.jit.load("scripted.pt")(x[None])))
train(torch.jit.script(network()))
