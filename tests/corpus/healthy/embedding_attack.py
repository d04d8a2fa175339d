"""FGM perturbs the embedding through .data between two backward passes, whose gradients are meant to add."""
import torch
from torch import nn

torch.manual_seed(207)
embedding, head = nn.Embedding(20, 6), nn.Linear(6, 2)
optimizer = torch.optim.AdamW([*embedding.parameters(), *head.parameters()], lr=0.01)


def review_loss(words):
    return nn.functional.cross_entropy(head(embedding(words).mean(1).tanh()), words[:, 0] % 2)


for step in range(14):
    words = torch.randint(20, (8, 5))
    review_loss(words).backward()
    backup = embedding.weight.data.clone()
    embedding.weight.data.add_(0.5 * embedding.weight.grad / embedding.weight.grad.norm())
    review_loss(words).backward()
    embedding.weight.data = backup
    optimizer.step()
    optimizer.zero_grad()
