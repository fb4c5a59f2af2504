"""Activations keep the library's memory order between our layers, and have PyTorch's wherever the model can tell."""

import ast
import copy
import itertools
import traceback

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import argand.torch
from argand.torch import accelerate
from argand.torch._strides import in_order, order_of
from toy_package import Gate, Pair

pytestmark = pytest.mark.filterwarnings("error:accelerate")


def conv(inputs=4, outputs=4):
    return nn.Conv2d(inputs, outputs, 3, padding=1, dtype=torch.cfloat)


def batch():
    return torch.randn(2, 4, 3, 5, dtype=torch.cfloat)


def copies(y):
    """How many there are in its history."""
    nodes, seen = [y.grad_fn], {None}
    while nodes:
        if (node := nodes.pop()) not in seen:
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
    return sum(node.name().startswith(("Clone", "torch::autograd::CopyBack")) for node in seen - {None})


def compare(plain, z, *args):
    """Returns the result of the accelerated model, which has the same values and the same order."""
    results = []
    for model in (accelerate(copy.deepcopy(plain)), plain):
        torch.manual_seed(1)
        results.append(model(z, *args))
    assert_close(*results, rtol=1e-4, atol=1e-5)
    assert order_of(results[0]) == order_of(results[1])
    return results[0]


def test_the_order_of_a_tensor_is_that_of_pytorchs_elementwise_results():
    x = torch.randn(2, 3, 4, 6)
    for permutation in itertools.permutations(range(4)):
        for view in (x, x[..., ::2], x[:1].expand(x.shape), x[:, :1].expand(x.shape)):
            view = view.permute(permutation)
            assert in_order(torch.empty(view.shape), order_of(view)).stride() == view.neg().stride()


def test_a_sequential_copies_only_its_result():
    inner = nn.Sequential(Pair(4), nn.Identity(), Gate())
    assert copies(compare(nn.Sequential(conv(), nn.Tanh(), inner, nn.Dropout(0), conv(), Gate()), batch())) == 1


@pytest.mark.parametrize("last", [conv, lambda: Pair(4), Gate, lambda: conv(4, 1)])
@pytest.mark.parametrize("channels_last", ["neither", "input", "weights"])
def test_dropout_draws_the_same_mask(last, channels_last):
    class Drop(nn.Module):
        def forward(self, z):
            return z * nn.functional.dropout(torch.ones_like(z.real))

    model, z = nn.Sequential(last(), nn.Sigmoid(), Drop()), batch()
    if channels_last == "weights":
        model.to(memory_format=torch.channels_last)
    compare(model, z.contiguous(memory_format=torch.channels_last) if channels_last == "input" else z)


def test_one_channel_does_not_make_the_next_result_channels_last():
    first, second = accelerate(conv(4, 1)), accelerate(conv(1, 4))
    assert second(first(batch())).is_contiguous()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.more = conv(), Pair(4), nn.ModuleList([conv(), nn.Tanh(), conv()])

    def flat(self, z):
        return z.view(len(z), -1).view(z.shape)


class Nested(Block):
    def forward(self, z):
        return self.more[0](self.b(self.a(z)))


class Statements(Block):
    def forward(self, x):
        """The first statement follows this."""
        y = self.a(x)
        z = self.b(y)
        for layer in self.more:
            z = layer(z)
        return z


class Residual(Block):
    def forward(self, z, scale=1):
        if scale:
            return self.flat(z) + scale * self.b(self.a(z))


class ReadsAgain(Block):
    def forward(self, z):
        y = self.a(z)
        z = self.b(y)
        return z + self.flat(y)


class CallsAMethod(Block):
    def forward(self, z):
        z = self.a(z)
        z = self.flat(z)
        return self.b(z)


class Captures(Block):
    def forward(self, z):
        def later():
            return self.flat(y)

        y = self.a(z)
        z = self.b(y)
        return z + later()


class Recovers(Block):
    def forward(self, z):
        try:
            z = self.a(z)
            z = self.missing(z)
        except AttributeError:
            return self.flat(z)


class Collects(Block):
    def forward(self, z):
        flat = []
        for layer in self.more:
            z = layer(z)
            flat.append(self.flat(z))
        return sum(flat)


@pytest.mark.parametrize(
    ("kind", "count"),
    [(Nested, 1), (Statements, 1), (Residual, 1), (ReadsAgain, 2), (CallsAMethod, 2), (Captures, 2), (Recovers, 1)],
)
def test_a_forward_passes_on_only_what_nothing_else_can_see(kind, count):
    assert copies(compare(kind(), batch())) == count
    compare(nn.Sequential(conv(), kind(), Gate()), batch())


def test_a_loop_that_keeps_its_results():
    compare(Collects(), batch())


def test_blocks_pass_their_results_to_each_other():
    assert copies(compare(nn.Sequential(Nested(), Statements(), Nested()), batch())) == 1


def test_a_traceback_shows_the_users_own_line():
    with pytest.raises(ValueError, match="conv2d") as caught:
        accelerate(Statements())(batch()[:, :3])
    assert "y = self.a(x)" in [frame.line for frame in traceback.extract_tb(caught.tb)]


def test_a_forward_that_is_patched_later_is_used(monkeypatch):
    model, z = accelerate(nn.Sequential(Nested())), batch()
    monkeypatch.setattr(Nested, "forward", lambda self, z: z)
    assert model(z) is z and model[0](z) is z


def test_a_forward_that_is_patched_later_is_compiled():
    def linked(factor):
        def forward(self, z):
            return factor * self.b(self.a(z))

        return forward

    class Model(Block):
        forward = linked(1)

    model, z = accelerate(Model()), batch()
    wanted = 2 * model(z)
    Model.forward = linked(2)
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    assert_close((model(z), compiled(z)), (wanted, wanted))
    torch.compiler.reset()


def test_a_forward_that_is_reloaded_in_place():
    class Model(Block):
        def forward(self, z):
            return self.b(self.a(z))

    class Derived(Model):
        pass

    model, z = accelerate(Model()), batch()
    Model.forward.__code__ = (lambda self, z: z).__code__
    assert model(z) is z and accelerate(Derived())(z) is z


def test_a_patched_sequential(monkeypatch):
    monkeypatch.setattr(nn.Sequential, "forward", lambda self, z: 2 * self[1](self[0](z)))
    compare(nn.Sequential(conv(), conv()), batch())


def test_a_convolution_that_is_patched_later():
    model, z = accelerate(nn.Sequential(conv(), conv())), batch()
    model[1]._conv_forward = lambda *_: z
    assert model(z) is z


def test_a_result_keeps_the_gradient_that_its_context_gave_it():
    class Tracked(Block):
        def forward(self, z):
            with torch.enable_grad():
                return self.b(self.a(z))

    with torch.no_grad():
        assert compare(nn.Sequential(Tracked()), batch()).requires_grad


def test_a_loop_over_no_layers_reads_nothing():
    class Optional(Block):
        def forward(self, z):
            if self.more:
                y = self.a(z)
            for layer in self.more:
                y = layer(y)
            return self.b(self.a(z))

    del (model := Optional()).more[:]
    compare(model, batch())


def test_a_subclass_of_our_layer_with_layers_of_its_own():
    class Upward(argand.torch.nn.ConvTranspose2d):
        def forward(self, z):
            return self.after(super().forward(z))

    layer = Upward(4, 4, 1, dtype=torch.cfloat)
    layer.after = conv()
    compare(nn.Sequential(conv(), layer), batch())


def test_a_forward_that_no_subclass_can_wrap():
    class Static(Block):
        @staticmethod
        def forward(z, factor=2):
            return factor * z

    class Upward(Nested):
        def forward(self, z):
            return super(type(self), self).forward(z)

    compare(nn.Sequential(conv(), Static(), Upward()), batch())


def test_a_forward_in_a_notebooks_cell(tmp_path):
    source = "import torch\nclass Model(Block):\n    def forward(s, z):\n        return torch.neg(s.b(s.a(z)))\n"
    (path := tmp_path / "cell.py").write_text(source)
    namespace = {"Block": Block, "__name__": "__main__"}
    for statement in ast.parse(source).body:
        exec(compile(ast.Module([statement], []), path, "exec"), namespace)
    assert copies(compare(namespace["Model"](), batch())) == 1


def test_a_forward_whose_file_has_changed_stays(tmp_path):
    source = "class Model(Block):\n    def forward(self, z):\n        return self.b(self.a(z))\n"
    (path := tmp_path / "model.py").write_text(source.replace("self.b(self.a", "self.a(self.b"))
    namespace = {"Block": Block, "__name__": "model"}
    exec(compile(source, path, "exec"), namespace)
    assert copies(compare(namespace["Model"](), batch())) == 2
