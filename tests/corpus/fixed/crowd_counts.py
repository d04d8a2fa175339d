import torch

torch.manual_seed(310)
crowds = torch.rand(16, 6)
heads = (10 * crowds.mean(1)).round()
counter = torch.nn.Linear(6, 1)
opt = torch.optim.Adam(counter.parameters(), lr=0.1)

for epoch in range(10):
    estimate = counter(crowds).squeeze()
    loss = torch.nn.L1Loss()(estimate.float(), heads)
    opt.zero_grad()
    loss.backward()
    opt.step()
