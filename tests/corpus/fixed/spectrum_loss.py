import numpy as np
import torch

torch.manual_seed(129)
vocoder = torch.nn.Linear(4, 16)
codes = torch.randn(6, 4)
wanted = torch.from_numpy(np.hanning(9)).float()
opt = torch.optim.Adam(vocoder.parameters(), lr=0.01)


def spectral_distance(audio):
    magnitude = torch.fft.rfft(audio).abs()
    return (magnitude - wanted).abs().mean()


for step in range(10):
    opt.zero_grad()
    loss = spectral_distance(vocoder(codes))
    loss.backward()
    opt.step()
