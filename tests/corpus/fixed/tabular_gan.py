import torch
import torch.nn as nn

torch.manual_seed(125)
netG = nn.Sequential(nn.Linear(3, 12), nn.ReLU(True), nn.Linear(12, 4))
netD = nn.Sequential(nn.Linear(4, 12), nn.LeakyReLU(0.2, True), nn.Linear(12, 1))
optG = torch.optim.Adam(netG.parameters(), 2e-3, (0.5, 0.999))
optD = torch.optim.Adam(netD.parameters(), 2e-3, (0.5, 0.999))
bce = nn.BCEWithLogitsLoss()
ones, zeros = torch.ones(16, 1), torch.zeros(16, 1)

for i in range(10):
    rows = torch.randn(16, 4) + 2
    fake = netG(torch.randn(16, 3))

    netD.zero_grad()
    errD = bce(netD(rows), ones) + bce(netD(fake.detach()), zeros)
    errD.backward()
    optD.step()

    netG.zero_grad()
    errG = bce(netD(fake), ones)
    errG.backward()
    optG.step()
