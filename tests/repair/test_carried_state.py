"""A hidden state is detached whole, between updates, wherever the script keeps it."""

import pytest

HEAD = """\
import torch
from torch import nn
torch.manual_seed(0)
data = torch.randn(3, 2, 1, 4)
def update(opt, loss):
    opt.zero_grad(); loss.backward(); opt.step()
"""
# Lines that end in "# cure" are the repair.
CASES = {
    "in a module that trains itself, with no loop around": """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.h = nn.GRUCell(4, 4), torch.zeros(1, 4)
        self.opt = torch.optim.SGD(self.parameters(), 0.1)
    def forward(self, x):
        self.h = self.cell(x, self.h)
        return self.h
    def learn(self, x):
        self.opt.zero_grad()
        self(x).sum().backward()
        self.opt.step()
        self.h = self.h.detach()  # cure
net = Net()
[net.learn(xs[0]) for xs in data]
""",
    "in two variables that one call sets": """
lstm = nn.LSTM(4, 4)
opt = torch.optim.SGD(lstm.parameters(), 0.1)
h = torch.zeros(1, 1, 4)
c = torch.zeros(1, 1, 4)
for xs in data:
    out, (h, c) = lstm(xs, (h, c))
    opt.zero_grad()
    out.sum().backward()
    opt.step()
    h = h.detach()  # cure
    c = c.detach()  # cure
""",
    "in every layer of a class": """
class Leaky(nn.Linear):
    level = 0
    def forward(self, x):
        self.level = 0.5 * self.level + super().forward(x).tanh()
        return self.level
net = nn.Sequential(Leaky(4, 4), Leaky(4, 4))
opt = torch.optim.SGD(net.parameters(), 0.1)
def fit(model):
    for xs in data:
        update(opt, sum(model(x).sum() for x in xs))
        for module in model.modules():  # cure
            if isinstance(module, Leaky):  # cure
                module.level = module.level.detach()  # cure
fit(net)
""",
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_first_repair_detaches_the_state_after_each_update(repair, case):
    faulty = "".join(line for line in case.splitlines(keepends=True) if "# cure" not in line)
    found = repair(HEAD + faulty)
    assert "detach it after each update" in found.findings[0].remedy
    assert found.repairs[0].source == HEAD + case.replace("  # cure", "")
    assert not any("detach" in offer.diff for offer in found.repairs[1:])
