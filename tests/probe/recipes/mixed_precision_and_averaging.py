import torch
from torch import nn
from torch.optim import swa_utils
from training import digest, network, x

net = nn.Sequential(network(), nn.BatchNorm1d(2))
average = swa_utils.AveragedModel(net, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.9))
optimizer, scaler = torch.optim.AdamW(net.parameters(), fused=True), torch.amp.GradScaler("cpu", 8.0)
for _ in range(4):
    optimizer.zero_grad()
    with torch.autocast("cpu"):
        loss = (net(x) - x[:, :2]).square().mean()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(net.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    average.update_parameters(net)
swa_utils.update_bn([x], average)
print(digest(*average.state_dict().values()))
