import torch
from torch import nn


def log_heatmap(weights):
    picture = weights.detach().cpu().numpy()
    picture = picture / picture.max()
    return (255 * picture).astype("uint8")


torch.manual_seed(142)
scorer, grader = nn.Linear(6, 1, bias=False), nn.Linear(6, 1)
optimizer = torch.optim.Adam([*scorer.parameters(), *grader.parameters()], lr=0.01)
heatmaps = []
for slide in range(12):
    patches = torch.randn(9, 6)
    weights = torch.softmax(scorer(patches), dim=0)
    grade = grader((weights * patches).sum(0))
    heatmaps.append(log_heatmap(weights))
    loss = (grade - patches[:, 0].max()).pow(2).sum()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
