import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(158)
predictor = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1))
adversary = nn.Linear(1, 1)
predictor_opt = torch.optim.SGD(predictor.parameters(), lr=0.1)
adversary_opt = torch.optim.SGD(adversary.parameters(), lr=0.1)
bce = F.binary_cross_entropy_with_logits

for step in range(12):
    cv = torch.randn(20, 5)
    hired, group = (cv[:, :1] > 0).float(), (cv[:, 1:2] > 0).float()
    predictor_opt.zero_grad()
    adversary_opt.zero_grad()

    adversary_loss = bce(adversary(predictor(cv)), group)
    adversary_loss.backward()
    adversary_opt.step()

    score = predictor(cv)
    predictor_loss = bce(score, hired) - bce(adversary(score), group)
    predictor_loss.backward()
    predictor_opt.step()
