"""The teacher is in no optimizer and follows the student through .data."""
import copy

import torch
from torch import nn

torch.manual_seed(206)
student = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Linear(8, 2))
teacher = copy.deepcopy(student)
optimizer = torch.optim.Adam(student.parameters(), lr=0.01)

for step in range(25):
    labelled, unlabelled = torch.randn(8, 4), torch.randn(8, 4)
    supervised = nn.functional.cross_entropy(student(labelled), (labelled[:, 0] > 0).long())
    guess = teacher(unlabelled).softmax(1).detach()
    consistency = (student(unlabelled + 0.1 * torch.randn(8, 4)).softmax(1) - guess).pow(2).mean()
    optimizer.zero_grad()
    (supervised + consistency).backward()
    optimizer.step()
    for slow, quick in zip(teacher.parameters(), student.parameters()):
        slow.data.mul_(0.95).add_(quick.data, alpha=0.05)
