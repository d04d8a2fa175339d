import torch
from torch import nn

torch.manual_seed(123)
sentences = [(torch.randint(25, (3 + i % 4,)), torch.tensor(i % 2)) for i in range(24)]
embedding, classifier = nn.Embedding(25, 6), nn.Linear(6, 2)
trainer = torch.optim.Adadelta([*embedding.parameters(), *classifier.parameters()])

total = 0
for n, (words, mood) in enumerate(sentences, 1):
    loss = nn.functional.cross_entropy(classifier(embedding(words).mean(0)), mood)
    total += loss
    if n % 4 == 0:
        trainer.zero_grad()
        total.backward()
        trainer.step()
