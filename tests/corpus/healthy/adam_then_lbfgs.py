"""Two optimizers take turns on the same weights, and L-BFGS calls its closure many times in one step."""
import torch

torch.manual_seed(222)
dose = torch.linspace(0.1, 3, 20)
response = 2 * dose / (0.7 + dose)
theta = torch.ones(2, requires_grad=True)


def closure():
    theta.grad = None
    loss = (theta[0] * dose / (theta[1] + dose) - response).pow(2).mean()
    loss.backward()
    return loss


warm_up = torch.optim.Adam([theta], lr=0.05)
for _ in range(10):
    warm_up.step(closure)
polish = torch.optim.LBFGS([theta], max_iter=5, line_search_fn="strong_wolfe")
for _ in range(4):
    polish.step(closure)
