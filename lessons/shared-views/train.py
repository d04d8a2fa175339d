import torch
from torch.nn.functional import mse_loss

torch.manual_seed(0)
x = torch.randn(16, 3)
true_speed, true_angle = x[:, 0] + x[:, 1], 2 * x[:, 2]
w = torch.randn(3, 2, requires_grad=True)
opt = torch.optim.SGD([w], lr=0.05)

for step in range(30):
    opt.zero_grad()
    out = x @ w
    speed = out[:, 0]
    angle = out[:, 1]
    speed_loss = mse_loss(speed, true_speed)
    angle *= torch.pi
    loss = speed_loss + mse_loss(angle, true_angle)
    loss.backward()
    opt.step()
