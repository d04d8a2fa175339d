import torch

torch.manual_seed(303)
pointer = torch.nn.Bilinear(2, 2, 1)
opt = torch.optim.Adam(pointer.parameters(), lr=0.01)

for episode in range(6):
    cities = torch.rand(5, 2)
    visited = torch.tensor([True, False, False, False, False])
    here, length, log_prob = 0, 0.0, 0.0
    while not visited.all():
        logits = pointer(cities[here].expand(5, 2), cities)[:, 0].masked_fill(visited, -1e9)
        there = torch.multinomial(logits.softmax(0), 1).item()
        log_prob = log_prob + logits.log_softmax(0)[there]
        length += torch.dist(cities[here], cities[there]).item()
        visited = visited.clone()
        visited[there] = True
        here = there
    opt.zero_grad()
    (length * log_prob).backward()
    opt.step()
