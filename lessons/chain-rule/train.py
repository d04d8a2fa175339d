import torch

w = torch.tensor(2.0, requires_grad=True)
x = torch.tensor(5.0)
y = torch.tensor(7.0)

prediction = w * x
error = prediction - y
loss = error**2
loss.backward()
