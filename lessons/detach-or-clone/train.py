import torch

torch.manual_seed(0)
x = torch.randn(32, 3)
y = (x[:, 0] > x[:, 1]).float()
w = torch.randn(3, requires_grad=True)
opt = torch.optim.SGD([w], lr=2.0)

for step in range(30):
    opt.zero_grad()
    probability = torch.sigmoid(x @ w)
    loss = (probability - y).square().mean()
    guess = probability
    guess.round_()
    print(f"accuracy {(guess == y).float().mean():.2f}")
    loss.backward()
    opt.step()
