"""Slow weights are copied over the fast ones through .data every few steps."""
import torch

torch.manual_seed(401)
model = torch.nn.Sequential(torch.nn.Linear(3, 6), torch.nn.Tanh(), torch.nn.Linear(6, 1))
inner = torch.optim.AdamW(model.parameters(), lr=0.02, fused=True)
slow = [p.detach().clone() for p in model.parameters()]

for step in range(1, 25):
    x = torch.randn(8, 3)
    loss = (model(x) - x[:, :1]).pow(2).mean()
    inner.zero_grad()
    loss.backward()
    inner.step()
    if step % 4 == 0:
        for anchor, p in zip(slow, model.parameters()):
            p.data.copy_(anchor.lerp_(p.data, 0.5))
