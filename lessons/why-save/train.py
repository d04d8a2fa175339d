import torch

w = torch.tensor(3.0, requires_grad=True)
x = torch.tensor(2.0)
y = torch.tensor(1.0)

prediction = w * x
error = prediction - y
loss = error**2
loss.backward()
print(f"w.grad is {w.grad:.0f}")
