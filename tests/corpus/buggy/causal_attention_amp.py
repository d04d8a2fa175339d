import torch
from torch import nn

torch.manual_seed(112)
tokens = torch.randint(11, (4, 6))
embed, qkv, unembed = nn.Embedding(11, 8), nn.Linear(8, 24), nn.Linear(8, 11)
future = torch.ones(6, 6, dtype=torch.bool).triu(1)
optimizer = torch.optim.AdamW(nn.ModuleList([embed, qkv, unembed]).parameters(), lr=1e-2)

for step in range(8):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        q, k, v = qkv(embed(tokens)).chunk(3, dim=-1)
        attention = torch.softmax(q @ k.mT / 8**0.5, dim=-1)
        attention.masked_fill_(future, 0)
        logits = unembed(attention @ v)
        loss = nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
