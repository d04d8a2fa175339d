import torch
from torch import nn
from training import digest, train


class Subclass(nn.TransformerEncoderLayer):
    def forward(self, rows, **options):
        return super().forward(rows, **options) * 2


rows, padding = torch.randn(3, 5, 16), torch.arange(5).expand(3, 5) > 3
encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2)
train(encoder, inputs=rows)
attention = nn.MultiheadAttention(16, 2, batch_first=True).eval()
with torch.no_grad():
    print(digest(encoder.eval()(rows, src_key_padding_mask=padding), attention(rows, rows, rows)[0]))
    print(digest(Subclass(16, 2, 32, batch_first=True).eval()(rows)))
encoder.requires_grad_(False)
head = nn.Linear(16, 1)
train(head, lambda rows: head(encoder(rows, src_key_padding_mask=padding)), rows)
