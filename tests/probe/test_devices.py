"""What a GPU needs of the tracer, as far as CPU tensors can show it. Also tensors that have no values."""

import gc
from collections import Counter

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from engine.probe.model import checksums, values

TRANSFORMER = """
    net = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16), {layers}, enable_nested_tensor=False)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    for _ in range({steps}):
        optimizer.zero_grad()
        net(torch.randn(3, 2, 8))[..., 0].square().mean().backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimizer.step()
"""


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(values, "is_on_host", lambda tensor: False)


def test_waits_for_the_device_do_not_grow_with_the_model(traced, as_on_a_gpu, monkeypatch):
    reads = Counter()
    for name in ("item", "tolist", "__bool__"):
        real = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda one, real=real: reads.update(["waits"]) or real(one))

    def waits(layers, steps):
        reads.clear()
        assert traced(TRANSFORMER.format(layers=layers, steps=steps)).findings == []
        return reads["waits"]

    waits(1, 1)  # On an untested torch, the self-check runs once.
    # The difference leaves out the start, the end and the first two passes, which hook every node.
    assert 0 < waits(12, 4) - waits(12, 3) == waits(1, 4) - waits(1, 3) <= 10


def test_a_write_through_data_is_found_by_checksums_on_the_device(traced, as_on_a_gpu):
    run = traced("""
        net = nn.Sequential(nn.Linear(200, 200), nn.Linear(200, 200))
        loss = net(torch.randn(4, 200)).square().mean()
        net[1].weight.data.mul_(2)  # here
        loss.backward()
    """)
    assert (run.finding.kind, run.comments("cause")) == ("unversioned-write", ["here"])


def test_backward_frees_each_activation_as_it_goes_on_a_gpu_too(traced, as_on_a_gpu, capsys, request):
    gc.disable()
    request.addfinalizer(gc.enable)
    traced("""
        import weakref
        hidden = first = nn.Parameter(torch.ones(4)) * 2
        first.register_hook(lambda _: print(sum(activation() is not None for activation in activations)))
        activations = []
        for _ in range(20):
            hidden = hidden.tanh().sqrt()
            activations.append(weakref.ref(hidden.untyped_storage()))
        hidden = hidden.sum()
        hidden.backward()
    """)
    assert capsys.readouterr().out == "0\n"


def test_the_input_behind_a_nan_gradient_is_counted_on_a_gpu_too(traced, as_on_a_gpu):
    run = traced("""
        w = nn.Parameter(torch.tensor([0.0, 0.0, 1.0]))
        optimizer = torch.optim.SGD([w], lr=0.1)
        for _ in range(2):
            w.square().sqrt().sum().backward()
            optimizer.step(); optimizer.zero_grad()
    """)
    assert run.finding.sites[0].label.startswith("sqrt of 0 in 2 of 3 elements")


@pytest.fixture
def without_float64(monkeypatch):
    """As on Apple's GPUs, a tensor can become float64 only after `.cpu()`."""
    double, to = torch.Tensor.double, torch.Tensor.to

    def cpu(tensor):
        copy = tensor.clone()
        copy.on_host = True
        return copy

    def refusing(convert):
        def converted(tensor, *args, **options):
            result = convert(tensor, *args, **options)
            if result.dtype == torch.float64 and not hasattr(tensor, "on_host"):
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
            return result

        return converted

    for name, replacement in {"cpu": cpu, "double": refusing(double), "to": refusing(to)}.items():
        monkeypatch.setattr(torch.Tensor, name, replacement)


def test_a_wrong_backward_and_a_write_in_a_checkpoint_are_found_without_float64(traced, without_float64):
    run = traced("""
        from torch.utils.checkpoint import checkpoint
        class Cube(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x**3
            @staticmethod
            def backward(ctx, grad):
                return grad * 2 * ctx.saved_tensors[0] ** 2
        def block(x):
            gate = x.sigmoid()
            gate.mul_(3)
            return gate.sin()
        w = nn.Parameter(1 + torch.rand(6))
        (Cube.apply(w).sum() + checkpoint(block, w, use_reentrant=False).sum()).backward()
    """)
    assert ({finding.kind for finding in run.findings}, run.trace.unchecked) == (
        {"wrong-backward", "unversioned-write"},
        [],
    )


class Largest(TorchDispatchMode):
    made = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.made = self.made if func.is_view or not torch.is_tensor(result) else max(self.made, result.numel())
        return result


@pytest.mark.parametrize("on_host", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64])
def test_a_checksum_sees_a_change_in_any_layout_and_copies_only_a_sample(monkeypatch, on_host, dtype):
    monkeypatch.setattr(values, "is_on_host", lambda tensor: on_host)
    base = torch.randn(700, 600, dtype=dtype)
    for view in (base, base.T, base[:, 1::2], base[3:5, 0], base[0, 1], base[1].expand(900, -1), base.conj()):
        with Largest() as largest:
            before = checksums.fingerprint(view)
        assert largest.made < 40_000
        assert before is not None
        assert checksums.fingerprint(view) == before
        base.copy_(base.roll((1, 1), (0, 1)))
        assert checksums.fingerprint(view) != before


def test_a_view_of_a_freed_storage_has_no_checksum():
    view = torch.ones(8)[4:]
    view.untyped_storage().resize_(0)
    assert checksums.checksum(view) is None


def test_nothing_is_read_while_a_cuda_graph_is_captured(traced, monkeypatch):
    class Graph:
        capturing = False

        def capture_begin(self):
            Graph.capturing = True

        def capture_end(self):
            Graph.capturing = False

    read = []
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    for name in ("item", "tolist", "data_ptr"):
        real = getattr(torch.Tensor, name)
        monkeypatch.setattr(torch.Tensor, name, lambda one, real=real: read.append(Graph.capturing) or real(one))
    run = traced("""
        net, x, graph = nn.Linear(2, 1), torch.ones(2), torch.cuda.CUDAGraph()
        optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
        for _ in range(3):
            optimizer.zero_grad()
            net(x).square().sum().backward()
            optimizer.step()
        optimizer.zero_grad()
        graph.capture_begin()
        net(x).square().sum().backward()
        graph.capture_end()
        for _ in range(5):
            optimizer.step()  # On the gradient that a replay would have written.
    """)
    assert (run.findings, run.trace.updates, set(read)) == ([], 8, {False})
    assert ["CUDA graph" in note for note in run.trace.unchecked] == [True]


def test_a_pass_is_nested_on_a_thread_of_the_engine_too(traced):
    """Past 60 levels the engine moves to a new thread, as it does at once on a GPU."""
    run = traced(
        """
        import threading
        from torch.utils.checkpoint import checkpoint
        w, threads = nn.Parameter(torch.ones(2)), set()
        optimizer = torch.optim.SGD([w], lr=0.01)
        def deep(x, depth):
            threads.add(threading.get_ident())
            return checkpoint(deep, x, depth - 1, use_reentrant=True) if depth else x * w
        deep(torch.ones(2, requires_grad=True), 65).sum().backward()
        optimizer.step()
        assert len(threads) == 2
    """,
        steps=1,
    )
    assert (run.trace.ending, run.findings) == ("finished", [])
    assert len({loss.site for loss in run.trace.losses}) == 1


def test_a_model_on_the_meta_device_gets_no_finding(traced):
    run = traced("""
        net = nn.Linear(2, 1, device="meta")
        optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
        for _ in range(8):
            optimizer.zero_grad(set_to_none=False)
            net(torch.ones(2, device="meta")).sum().backward()
            optimizer.step()
    """)
    assert (run.findings, run.trace.unchecked) == ([], [])
