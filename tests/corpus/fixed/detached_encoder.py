import torch
from torch import nn

torch.manual_seed(156)
autoencoder = nn.ModuleDict({"encoder": nn.Linear(9, 3), "decoder": nn.Linear(3, 9)})
optimizer = torch.optim.Adam(autoencoder.parameters(), lr=0.01)

for step in range(15):
    heartbeat = torch.randn(14, 9)
    code = autoencoder["encoder"](heartbeat)
    jittered = code + 0.1 * torch.randn_like(code)
    loss = nn.functional.mse_loss(autoencoder["decoder"](jittered), heartbeat)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
