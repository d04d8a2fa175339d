import torch
from citation_layers import NeighbourAttention

torch.manual_seed(110)
papers = torch.randn(14, 5)
cites = ((torch.rand(14, 14) < 0.3) | torch.eye(14, dtype=torch.bool)).float()
topics = torch.randint(3, (14,))

gat = NeighbourAttention(5, 3)
opt = torch.optim.Adam(gat.parameters(), lr=0.02, weight_decay=5e-4)
for epoch in range(10):
    opt.zero_grad()
    loss = torch.nn.functional.cross_entropy(gat(papers, cites), topics)
    loss.backward()
    opt.step()
