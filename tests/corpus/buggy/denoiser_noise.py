import torch
import torch.nn.functional as F

torch.manual_seed(106)
clean = torch.rand(16, 10)
denoiser = torch.nn.Linear(10, 10)
log_sigma = torch.nn.Parameter(torch.tensor(-1.0))
opt = torch.optim.AdamW([log_sigma, *denoiser.parameters()], lr=1e-2)
noise = torch.empty(16, 10)

for step in range(10):
    loss = -0.1 * log_sigma
    for view in range(2):
        torch.randn(16, 10, out=noise)
        noisy = clean + log_sigma.exp() * noise
        loss = loss + F.mse_loss(denoiser(noisy), clean)
    opt.zero_grad()
    loss.backward()
    opt.step()
