import numpy as np
import torch

torch.manual_seed(139)
soil = torch.randn(40, 4)
harvest = soil @ torch.tensor([1.0, -2.0, 0.5, 0.0])
regressor = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(regressor.parameters(), lr=0.1)

for epoch in range(1, 11):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(regressor(soil[:30])[:, 0], harvest[:30]).backward()
    optimizer.step()
    if epoch % 5 == 0:
        regressor.eval()
        predicted = regressor(soil[30:])[:, 0]
        print("r =", np.corrcoef(predicted, harvest[30:])[0, 1])
        regressor.train()
