import torch
import torch.nn as nn
from torch.distributions import Categorical

torch.manual_seed(104)


class Player:
    def __init__(self):
        self.brain = nn.Sequential(nn.Linear(9, 24), nn.ELU(), nn.Linear(24, 9))
        self.opt = torch.optim.Adam(self.brain.parameters(), 3e-3)

    def choose(self, board):
        probs = self.brain(board).softmax(-1)
        probs = probs.masked_fill(board != 0, 0.0)
        dist = Categorical(probs)
        move = dist.sample()
        return move.item(), dist.log_prob(move)

    def learn(self, log_probs, outcome):
        self.opt.zero_grad()
        (-outcome * torch.stack(log_probs).sum()).backward()
        self.opt.step()


player = Player()
for game in range(8):
    board, chosen = torch.zeros(9), []
    for turn in range(3):
        move, log_prob = player.choose(board.clone())
        board[move] = 1
        chosen.append(log_prob)
    player.learn(chosen, 1.0 if board[4] else -1.0)
