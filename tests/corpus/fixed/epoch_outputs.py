import torch
from torch import nn

torch.manual_seed(317)
model = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
log = {"scores": torch.empty(0, 1)}

for step in range(50):
    x = torch.randn(6, 5)
    scores = model(x)
    optimizer.zero_grad()
    nn.functional.binary_cross_entropy_with_logits(scores, (x[:, :1] > 0).float()).backward()
    optimizer.step()
    log["scores"] = torch.cat([log["scores"], scores.detach().sigmoid()])
print("positive rate", (log["scores"] > 0.5).float().mean().item())
