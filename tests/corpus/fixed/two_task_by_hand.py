import torch

torch.manual_seed(117)
X = torch.randn(24, 5)
price, rent = X[:, 0] * 2, X[:, 1] - X[:, 2]
W1 = (0.3 * torch.randn(5, 6)).requires_grad_()
W2 = (0.3 * torch.randn(6, 2)).requires_grad_()


def descend(lr=0.05):
    with torch.no_grad():
        for W in (W1, W2):
            W -= lr * W.grad
            W.grad.zero_()


for epoch in range(10):
    out = torch.tanh(X @ W1) @ W2
    price_loss = ((out[:, 0] - price) ** 2).mean()
    rent_loss = ((out[:, 1] - rent) ** 2).mean()
    price_loss.backward(retain_graph=True)
    rent_loss.backward()
    descend()
