import copy

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import topo_conformal as tc
from tests.support import needs_cuda
from topo_conformal.nn import topomodelx
from topo_conformal.nn.step import memberships

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def hypergraph():
    rng = np.random.default_rng(0)
    return tc.data.from_incidence(rng.random((12, 7)) < 0.3, x=torch.tensor(rng.normal(size=(12, 5))).float())


class DefaultDeviceIsElsewhere(TorchFunctionMode):
    """Stands in for a network on a GPU: a matrix that is made without naming a device lands on another one."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func in (torch.zeros, torch.ones, torch.empty, torch.eye, torch.full, torch.arange):
            kwargs = {"device": "meta", **kwargs}
        return func(*args, **kwargs)


@pytest.mark.parametrize("name", topomodelx.CLASSES)
def test_no_tensor_is_made_on_the_default_device(name):
    net = tc.nn.build(f"topomodelx:{name}", 5, 8, 3).eval()
    expected = copy.deepcopy(net)(hypergraph())
    data = hypergraph()
    with DefaultDeviceIsElsewhere():
        outputs = net(data)
    torch.testing.assert_close(outputs, expected)


@pytest.mark.parametrize("options", [{}, {"alpha": 1, "beta": -2}, {"use_normalized_incidence": False}], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_hnhn_agrees_with_its_own_normalisation(options, dtype):
    data, net = hypergraph(), tc.nn.build("topomodelx:hnhn", 5, 8, 3, **options).eval()
    b = torch.tensor(memberships(data).toarray()).float().to_sparse()
    expected = copy.deepcopy(net.model)(data.x, b)[0]
    torch.testing.assert_close(net.to(dtype).embed(data).float(), expected)


@needs_cuda
@pytest.mark.parametrize("name", topomodelx.CLASSES)
def test_cuda_agrees_with_the_cpu(name):
    data, net = hypergraph(), tc.nn.build(f"topomodelx:{name}", 5, 8, 3).eval()
    expected = net(data)
    torch.testing.assert_close(net.cuda()(data).cpu(), expected, atol=1e-4, rtol=1e-4)
    net.train()(data).sum().backward()
    assert net.head.weight.grad.isfinite().all()
