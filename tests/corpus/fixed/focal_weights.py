import torch
import torch.nn.functional as F


def focal_loss(logits, labels, gamma=2.0):
    plain = F.cross_entropy(logits, labels, reduction="none")
    return ((1 - torch.exp(-plain)) ** gamma * plain).mean()


torch.manual_seed(137)
cells, kinds = torch.randn(18, 7), torch.randint(4, (18,))
clf = torch.nn.Linear(7, 4)
opt = torch.optim.NAdam(clf.parameters(), lr=0.02)
for _ in range(10):
    opt.zero_grad()
    loss = focal_loss(clf(cells), kinds)
    loss.backward()
    opt.step()
