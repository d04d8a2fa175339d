import torch
from torch.autograd import forward_ad, functional
from torch.func import functional_call, grad, hessian, vmap
from training import digest, network, train, x

net = train(network())
weights = {name: weight.detach() for name, weight in net.named_parameters()}
per_sample = vmap(grad(lambda w, row: functional_call(net, w, (row,)).sum()), in_dims=(None, 0))(weights, x)
print(digest(*per_sample.values(), hessian(lambda row: net(row).exp().sum())(x[0])))
print(digest(functional.jacobian(lambda row: net(row).exp(), x[0], vectorize=True)))
with forward_ad.dual_level():
    print(digest(forward_ad.unpack_dual(net(forward_ad.make_dual(x, torch.ones_like(x)))).tangent))
print(torch.autograd.gradcheck(lambda a: a.exp() / a.sum(), torch.ones(2, dtype=torch.double, requires_grad=True)))
