import torch
from torch import nn

torch.manual_seed(304)
student = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 2))
penalties = {}
student[0].register_forward_hook(lambda module, args, out: penalties.update(size=out.pow(2).mean()))
optimizer = torch.optim.SGD(student.parameters(), lr=0.1)

for step in range(10):
    x = torch.randn(12, 5)
    logits = student(x)
    loss = nn.functional.cross_entropy(logits, (x[:, 0] > 0).long()) + 0.1 * penalties["size"]
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
