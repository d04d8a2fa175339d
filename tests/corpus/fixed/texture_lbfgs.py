import torch
import torch.nn.functional as F

torch.manual_seed(114)
filters = torch.randn(4, 1, 3, 3)
canvas = torch.rand(1, 1, 8, 8, requires_grad=True)


def gram(image):
    maps = F.conv2d(image, filters).flatten(2)[0]
    return maps @ maps.T / maps.numel()


wanted = gram(torch.rand(1, 1, 8, 8))
lbfgs = torch.optim.LBFGS([canvas], max_iter=4)


def closure():
    lbfgs.zero_grad()
    with torch.no_grad():
        canvas.clamp_(0, 1)
    style = F.mse_loss(gram(canvas), wanted)
    style.backward()
    return style


for _ in range(4):
    print(lbfgs.step(closure).item())
