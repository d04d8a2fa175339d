import torch

torch.manual_seed(0)
x = torch.randn(16, 3)
y = x @ torch.tensor([[1.0], [-2.0], [0.5]]) + 3
model = torch.nn.Linear(3, 1)

for step in range(30):
    model.zero_grad()
    loss = (model(x) - y).square().mean()
    loss.backward()
    for p in model.parameters():
        p -= 0.1 * p.grad
