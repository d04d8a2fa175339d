from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune
from training import train

net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Linear(4, 2))
parametrizations.orthogonal(net[0])
parametrizations.spectral_norm(net[2])
parametrizations.weight_norm(net[4])
prune.l1_unstructured(net[5], "weight", 0.5)
train(net)
parametrize.remove_parametrizations(net[0], "weight")
prune.remove(net[5], "weight")
train(net)
