from torch import nn


class NeighbourAttention(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.project = nn.Linear(features, classes)

    def forward(self, nodes, adjacency):
        h = self.project(nodes)
        weights = (h @ h.T).exp()
        weights = weights * adjacency
        return (weights / weights.sum(1, keepdim=True)) @ h
