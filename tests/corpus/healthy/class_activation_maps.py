"""Between training steps, an explanation runs its own backward pass, whose gradients are cleared before the next."""
import torch
from torch import nn

torch.manual_seed(407)
convolution = nn.Sequential(nn.Conv2d(1, 3, 3), nn.ReLU())
head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2))
optimizer = torch.optim.Adam([*convolution.parameters(), *head.parameters()], lr=0.01)
pictures = []

for step in range(24):
    images = torch.randn(4, 1, 6, 6)
    optimizer.zero_grad()
    nn.functional.cross_entropy(head(convolution(images)), (images.mean((1, 2, 3)) > 0).long()).backward()
    optimizer.step()
    if step % 3 == 0:
        maps = convolution(images[:1])
        maps.retain_grad()
        head(maps)[0, 1].backward()
        heat = (maps * maps.grad).sum(1).detach().numpy()
        heat -= heat.min()
        pictures.append(heat)
