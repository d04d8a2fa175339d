import torch


class Cart:
    def __init__(self):
        self.state = torch.tensor([1.0, 0.0])

    def push(self, force):
        self.state = self.state + 0.1 * torch.cat([self.state[1:], force])
        return self.state


torch.manual_seed(309)
controller, cart = torch.nn.Linear(2, 1), Cart()
optimizer = torch.optim.Adam(controller.parameters(), lr=0.05)
for window in range(8):
    cart.state = cart.state.detach()
    cost = sum(cart.push(controller(cart.state).tanh()).pow(2).sum() for _ in range(3))
    optimizer.zero_grad()
    cost.backward()
    optimizer.step()
