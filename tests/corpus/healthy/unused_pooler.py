"""A general encoder has a sentence head that this tagging task never calls."""
import torch
from torch import nn


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(15, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.token_head = nn.Linear(8, 3)
        self.sentence_head = nn.Linear(8, 2)

    def forward(self, ids, task):
        states = self.layer(self.embed(ids))
        return self.token_head(states) if task == "tags" else self.sentence_head(states[:, 0])


torch.manual_seed(210)
encoder = Encoder()
optimizer = torch.optim.AdamW(encoder.parameters(), lr=5e-3)
for step in range(10):
    ids = torch.randint(15, (4, 5))
    loss = nn.functional.cross_entropy(encoder(ids, "tags").transpose(1, 2), ids % 3)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
