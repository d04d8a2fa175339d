import torch


class LowRank:
    def __init__(self, rows, cols, rank):
        self.U = torch.nn.Parameter(0.3 * torch.randn(rows, rank))
        self.V = torch.nn.Parameter(0.3 * torch.randn(rank, cols))
        self.history = []

    def error(self, matrix, where):
        return ((self.U @ self.V - matrix)[where] ** 2).mean()

    def fit(self, matrix, observed, iters=40):
        opt = torch.optim.Adam([self.U, self.V], lr=0.05)
        for _ in range(iters):
            opt.zero_grad()
            self.error(matrix, observed).backward()
            opt.step()
            self.history.append(self.error(matrix, ~observed))
        return self


torch.manual_seed(49)
ratings = torch.randn(20, 2) @ torch.randn(2, 15)
known = torch.rand(20, 15) < 0.6
solver = LowRank(20, 15, rank=2).fit(ratings, known)
print(f"best held-out error {min(solver.history).item():.4f}")
