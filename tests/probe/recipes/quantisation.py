import torch
from torch import nn
from torch.ao import quantization
from training import digest, network, train, x

net = train(network())
print(digest(quantization.quantize_dynamic(net, {nn.Linear})(x)))
aware = nn.Sequential(quantization.QuantStub(), *network(), quantization.DeQuantStub())
aware.qconfig = quantization.get_default_qat_qconfig(torch.backends.quantized.engine)
aware = train(quantization.prepare_qat(aware))
print(digest(quantization.convert(aware.eval())(x)))
