import torch

w = torch.tensor(4.0, requires_grad=True)
x = torch.tensor(3.0)
y = torch.tensor(7.0)

prediction = w * x
error = prediction - y
loss = error**2
print(f"w is {w:.2f} and the loss is {loss:.2f}")
