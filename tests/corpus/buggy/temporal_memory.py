import torch
from torch import nn


class LinkPredictor(nn.Module):
    def __init__(self, nodes, dim):
        super().__init__()
        self.register_buffer("memory", torch.zeros(nodes, dim))
        self.updater = nn.GRUCell(2, dim)
        self.score = nn.Linear(dim, 1)

    def forward(self, ids, events):
        state = self.updater(events, self.memory[ids])
        self.memory[ids] = state
        return self.score(state).squeeze(1)


torch.manual_seed(119)
model = LinkPredictor(10, 6)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for batch in range(12):
    ids, events = torch.randperm(10)[:6], torch.randn(6, 2)
    loss = nn.functional.binary_cross_entropy_with_logits(model(ids, events), (events[:, 0] > 0).float())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
