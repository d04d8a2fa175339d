"""Four micro-batches to a step, with clipping and a last, shorter group."""
import torch
from torch import nn

torch.manual_seed(201)
model = nn.Sequential(nn.Linear(6, 10), nn.LayerNorm(10), nn.GELU(), nn.Linear(10, 2))
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
batches = torch.randn(42, 4, 6)

for i, batch in enumerate(batches, 1):
    loss = nn.functional.cross_entropy(model(batch), (batch[:, 0] > 0).long())
    loss /= 4
    loss.backward()
    if i % 4 == 0 or i == len(batches):
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        model.zero_grad(set_to_none=False)
