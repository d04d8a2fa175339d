import torch

torch.manual_seed(134)
celsius = torch.linspace(-1, 1, 20)
fahrenheit = 1.8 * celsius + 0.32
slope = torch.randn((), requires_grad=True)
offset = torch.zeros((), requires_grad=True)

for epoch in range(20):
    loss = ((slope * celsius + offset - fahrenheit) ** 2).mean()
    loss.backward()
    slope -= 0.3 * slope.grad
    offset -= 0.3 * offset.grad
    slope.grad = offset.grad = None
print(slope.item(), offset.item())
