import copy

import torch

torch.manual_seed(152)
global_model = torch.nn.Linear(4, 1)


def train_locally(x, y):
    local_model = copy.deepcopy(global_model)
    optimizer = torch.optim.SGD(local_model.parameters(), lr=0.1)
    for _ in range(8):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(local_model(x), y).backward()
        optimizer.step()
    return local_model.state_dict()


hospitals = [torch.randn(10, 4) for _ in range(2)]
for communication_round in range(2):
    states = [train_locally(x, x.sum(1, keepdim=True)) for x in hospitals]
    global_model.load_state_dict({key: sum(s[key] for s in states) / len(states) for key in states[0]})
