"""The state crosses steps, detached in place, and the output layer shares the embedding's weight."""
import torch
from torch import nn

torch.manual_seed(211)
text = torch.randint(9, (101, 2))
embed, cell, decode = nn.Embedding(9, 6), nn.LSTMCell(6, 6), nn.Linear(6, 9)
decode.weight = embed.weight
parameters = list(nn.ModuleList([embed, cell, decode]).parameters())
h, c = torch.zeros(2, 6), torch.zeros(2, 6)

for start in range(0, 100, 4):
    h.detach_()
    c.detach_()
    loss = 0
    for t in range(start, start + 4):
        h, c = cell(embed(text[t]), (h, c))
        loss += nn.functional.cross_entropy(decode(h), text[t + 1])
    loss.backward()
    for p in parameters:
        p.data.add_(p.grad, alpha=-0.05)
        p.grad = None
