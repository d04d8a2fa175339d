import torch

torch.manual_seed(120)
policy = torch.nn.Sequential(torch.nn.Linear(1, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
optimizer = torch.optim.Adam(policy.parameters(), lr=0.02)
saved_log_probs, rewards = [], []


def act(position):
    dist = torch.distributions.Categorical(logits=policy(torch.tensor([position])))
    action = dist.sample()
    saved_log_probs.append(dist.log_prob(action))
    return action.item()


def finish_episode():
    returns = torch.tensor(rewards).flip(0).cumsum(0).flip(0)
    loss = -(torch.stack(saved_log_probs) * returns).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    saved_log_probs.clear()
    rewards.clear()


for episode in range(8):
    position = 0.0
    for _ in range(5):
        move = 1.0 if act(position) else -1.0
        position += move
        rewards.append(move)
    finish_episode()
