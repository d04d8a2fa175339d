import torch
from torch import nn

ANCHOR = torch.tensor([2.0, 3.0])


def decode(raw):
    boxes = raw.sigmoid().view(-1, 3, 4)
    sizes = boxes[..., 2:]
    sizes *= ANCHOR
    return boxes


def main():
    torch.manual_seed(107)
    features, truth = torch.randn(10, 6), torch.rand(10, 3, 4)
    head = nn.Linear(6, 12)
    optimizer = torch.optim.SGD(head.parameters(), lr=0.05)
    for _ in range(10):
        box_loss = nn.functional.smooth_l1_loss(decode(head(features)), truth)
        optimizer.zero_grad()
        box_loss.backward()
        optimizer.step()
    print("box loss", box_loss.item())


if __name__ == "__main__":
    main()
