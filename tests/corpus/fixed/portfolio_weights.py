import torch

torch.manual_seed(135)
returns = 0.01 * torch.randn(60, 5) + 0.002
holdings = torch.nn.Parameter(torch.full((5,), 0.2))
optimizer = torch.optim.Adam([holdings], lr=0.03)

for day in range(12):
    daily = returns @ (holdings / holdings.sum())
    negative_sharpe = -daily.mean() / daily.std()
    optimizer.zero_grad()
    negative_sharpe.backward()
    optimizer.step()
    with torch.no_grad():
        holdings.clamp_(min=0.01)
