import torch
from torch import nn
from training import network, train, x

net = network()
nested = torch.nested.nested_tensor([x[:3], x[3:]], layout=torch.jagged)
train(net, lambda rows: net(rows).values(), nested)
table = nn.EmbeddingBag(5, 2, sparse=True)
train(table, inputs=torch.tensor([[0, 1], [2, 4]]))
convolution = nn.Conv2d(2, 2, 1).to(memory_format=torch.channels_last)
train(convolution, inputs=x.view(2, 2, 2, 4).contiguous(memory_format=torch.channels_last))
lstm = nn.LSTM(4, 2)
train(lstm, lambda rows: lstm(nn.utils.rnn.pack_sequence([rows, rows[:2]]))[0].data)
