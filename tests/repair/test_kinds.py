"""One faulty and one right version of a script for each edit. The first offer must give the right one's gradients."""

import textwrap

import pytest

HEAD = """\
import copy, torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
torch.manual_seed(0)
net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(0.2), nn.Linear(8, {outputs}){last})
opt = torch.optim.SGD(net.parameters(), lr=0.1)
scaler = torch.amp.GradScaler("cpu")
"""
STEP = "opt.zero_grad(); loss.backward(); opt.step()"
CLIP = "nn.utils.clip_grad_norm_(net.parameters(), 0.01)"


def script(body, outputs=1, last="", before=""):
    lines = f"x, y = torch.randn(6, 4), torch.randn(6)\n{textwrap.dedent(body).strip()}\n"
    lines += "" if "backward" in body else f"{STEP}\n"
    return f"{HEAD.format(outputs=outputs, last=last)}{before}for step in range(24):\n{textwrap.indent(lines, '    ')}"


def versions(source):
    """«faulty|right» marks where the two differ."""
    parts = [part.partition("»") for part in source.split("«")]
    return [parts[0][0] + "".join(choice.split("|")[side] + rest for choice, _, rest in parts[1:]) for side in (0, 1)]


CASES = {
    "broadcast in a loss function": script("loss = F.mse_loss(net(x)«|.squeeze(1)», y)"),
    "broadcast by hand": script("loss = (y - net(x)«|.squeeze(1)»).pow(2).mean()"),
    "attached target": script("aim = y + 0.9 * net(x + 1)[:, 0]«|.detach()»\nloss = F.mse_loss(net(x)[:, 0], aim)"),
    "softmax layer": script("loss = F.cross_entropy(net(x), (y > 0).long())", 2, "«, nn.Softmax(dim=1)|»"),
    "softmax call": script("loss = F.cross_entropy(«F.softmax(net(x), dim=1)|net(x)», (y > 0).long())", 2),
    "item": script("loss = net(x).mean() + net(x).pow(2).mean()«.item()|»"),
    "tensor": script("loss = net(x).mean() + torch.«tensor|stack»([p.norm() for p in net.parameters()]).mean()"),
    "penalty": script("""
        «pass|x.requires_grad_()»
        (slope,) = torch.autograd.grad(net(x).sum(), x«|, create_graph=True»)
        loss = net(x).mean() + slope.pow(2).sum()
    """),
    "clip too late": script(f"net.zero_grad(); net(x).sum().backward()\n«opt.step()|{CLIP}»\n«{CLIP}|opt.step()»"),
    "clip while scaled": script(f"""
        opt.zero_grad(); scaler.scale(net(x).sum()).backward()«|; scaler.unscale_(opt)»
        {CLIP}
        scaler.step(opt); scaler.update()
    """),
    "eval mode": script(f"""
        «pass|net.train()»
        loss = net(x).pow(2).mean()
        {STEP}
        if step == 2:
            net.eval()
            with torch.no_grad():
                net(x)
    """, before="net.train()\n"),
    "reentrant checkpoint": script("loss = net[3](checkpoint(net[0], x, use_reentrant=«True|False»)).pow(2).mean()"),
    "write in a checkpoint": script(
        "loss = net[3](checkpoint(block, x, use_reentrant=False)).pow(2).mean()",
        before="def block(x):\n    h = net[0](x).sigmoid()\n    «h *= 2|h = h * 2»\n    return h.sin()\n",
    ),
    "inference tensor": script("with torch.«inference_mode|no_grad»():\n    z = x * 2\nloss = net(z).pow(2).mean()"),
    "deep copy": script("net.last = net(x)\nkept = «copy.deepcopy(net)|0»\nloss = net.last.pow(2).mean()"),
    "skipped steps": script("""
        loss = net(x).pow(2).mean() * (1e38 if step == 0 else 1)
        scaler.scale(loss).backward()
        scaler.step(opt); scaler.update()«|; opt.zero_grad()»
    """),
}  # fmt: skip
QUICK = ("broadcast in a loss function", "softmax layer", "clip while scaled", "eval mode", "write in a checkpoint")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.exhaustive) for name in CASES]
)
def test_every_offer_gives_the_right_gradients(repair, like, name):
    faulty, right = versions(CASES[name])
    found = repair(faulty)
    assert like(found, right) == found.repairs != []
    assert found.guidance == []


def test_a_write_in_a_checkpoint_is_compared_with_the_oracle(repair):
    assert repair(versions(CASES["write in a checkpoint"])[0]).repairs[0].change.startswith("Same gradients")


def test_a_sigmoid_stays_if_something_else_reads_its_probabilities(repair, like):
    body = "out = net(x)[:, 0]\nprint(out > 0.5)\nloss = F.binary_cross_entropy_with_logits(out, y.sign().relu())"
    found = repair(script(body, last=", nn.Sigmoid()"))
    assert like(found, script(body)) == found.repairs != []
    assert all("nn.Sigmoid()" in offer.source for offer in found.repairs)


def test_a_question_is_not_answered_along_with_the_repair_of_a_fault(repair):
    faulty = versions(CASES["attached target"])[0].replace("opt.zero_grad(); ", "")
    found = repair(faulty)
    assert found.repairs
    assert all("detach" not in offer.source for offer in found.repairs)
    assert "depends on what you meant" in found.guidance[0]


def test_train_is_not_called_over_a_part_that_is_kept_in_eval_mode(repair):
    faulty = versions(CASES["eval mode"])[0].replace("net.train()\n", "net.train()\nnet[1].eval()\n")
    found = repair(faulty)
    assert ([finding.kind for finding in found.findings], found.repairs) == (["eval-mode"], [])
