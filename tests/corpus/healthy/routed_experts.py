"""Each step trains one expert, so the others have no gradient for long stretches, and odd batches are skipped."""
import torch
from torch import nn

torch.manual_seed(410)
trunk = nn.Linear(4, 4)
experts = nn.ModuleDict({language: nn.Linear(4, 2) for language in ("en", "fr", "sw")})
optimizer = torch.optim.Adam([*trunk.parameters(), *experts.parameters()], lr=0.01)

for language, expert in experts.items():
    for step in range(12):
        x = torch.randn(8, 4) * (float("nan") if step == 5 else 1)
        loss = nn.functional.cross_entropy(expert(trunk(x).relu()), (x[:, 0] > 0).long())
        loss.backward()
        if not torch.isfinite(nn.utils.clip_grad_norm_(trunk.parameters(), 1.0)):
            optimizer.zero_grad()
            continue
        optimizer.step()
        optimizer.zero_grad()
