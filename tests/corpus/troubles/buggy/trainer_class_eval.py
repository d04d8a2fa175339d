
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Trainer:
    def __init__(self):
        self.model = nn.Sequential(nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.Flatten(), nn.Linear(24, 1))
        self.opt = torch.optim.Adam(self.model.parameters(), 1e-2)

    @torch.no_grad()
    def validate(self):
        self.model.eval()
        return self.model(torch.randn(8, 2, 8)).mean().item()

    def fit(self):
        for epoch in range(3):
            self.model.train()
            for i in range(30):
                x = torch.randn(8, 2, 8)
                loss = F.mse_loss(self.model(x), x[:, 0, :1])
                self.opt.zero_grad()
                loss.backward()
                self.opt.step()
                if i % 10 == 9:
                    self.validate()


Trainer().fit()
