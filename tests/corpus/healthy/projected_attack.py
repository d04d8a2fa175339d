"""An attack optimises the input, so the fixed model collects gradients that nobody clears or applies."""
import torch
from torch import nn

torch.manual_seed(218)
victim = nn.Sequential(nn.Linear(8, 10), nn.ReLU(), nn.Linear(10, 3)).eval()
images = torch.rand(6, 8)
labels = victim(images).argmax(1)
delta = torch.zeros_like(images, requires_grad=True)

for step in range(20):
    loss = nn.functional.cross_entropy(victim(images + delta), labels)
    loss.backward()
    delta.data = (delta + 0.02 * delta.grad.sign()).clamp(-0.2, 0.2)
    delta.grad.zero_()
print("fooled", (victim(images + delta).argmax(1) != labels).sum().item())
