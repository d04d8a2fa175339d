from collections import deque

import torch
import torch.nn.functional as F

torch.manual_seed(307)
encoder = torch.nn.Linear(6, 4)
optimizer = torch.optim.SGD(encoder.parameters(), lr=0.1)
bank = deque([torch.randn(8, 4)], maxlen=3)

for step in range(10):
    x = torch.randn(8, 6)
    anchor, positive = (F.normalize(encoder(x + 0.1 * torch.randn_like(x))) for _ in range(2))
    logits = anchor @ torch.cat([positive, *bank]).T
    loss = F.cross_entropy(logits / 0.2, torch.arange(8))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    bank.append(positive)
