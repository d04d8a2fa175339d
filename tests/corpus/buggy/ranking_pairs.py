import torch
import torch.nn.functional as F

torch.manual_seed(130)
queries = [torch.randn(n, 5) for n in (3, 4, 6)]
ranker = torch.nn.Linear(5, 1, bias=False)
optimizer = torch.optim.SGD(ranker.parameters(), lr=0.1)

for epoch in range(10):
    per_query = []
    for documents in queries:
        scores = ranker(documents).flatten()
        per_query.append(F.softplus(scores[1:] - scores[0]).mean())
    loss = torch.tensor(per_query).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
