"""The graph is cut on purpose between client and server, and the gradient is carried across by hand."""
import torch
from torch import nn

torch.manual_seed(226)
client, server = nn.Sequential(nn.Linear(5, 6), nn.ReLU()), nn.Linear(6, 2)
client_opt = torch.optim.SGD(client.parameters(), lr=0.1)
server_opt = torch.optim.SGD(server.parameters(), lr=0.1)

for step in range(15):
    private = torch.randn(10, 5)
    smashed = client(private)
    received = smashed.detach().requires_grad_()

    server_opt.zero_grad()
    nn.functional.cross_entropy(server(received), (private[:, 0] > 0).long()).backward()
    server_opt.step()

    client_opt.zero_grad()
    smashed.backward(received.grad)
    client_opt.step()
