import torch
from torch import nn


class Agent:
    def __init__(self):
        self.q = nn.Sequential(nn.Linear(3, 10), nn.ReLU(), nn.Linear(10, 2))
        self.optimizer = torch.optim.Adam(self.q.parameters())

    @torch.no_grad()
    def predict(self, states):
        return self.q(states)

    def update(self, states, actions, rewards, following):
        goal = rewards + 0.9 * self.predict(following).amax(1)
        taken = self.q(states).gather(1, actions).squeeze(1)
        td_error = nn.functional.huber_loss(taken, goal)
        self.optimizer.zero_grad()
        td_error.backward()
        self.optimizer.step()


torch.manual_seed(131)
agent = Agent()
for _ in range(10):
    agent.update(torch.randn(8, 3), torch.randint(2, (8, 1)), torch.rand(8), torch.randn(8, 3))
