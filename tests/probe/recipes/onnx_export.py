import torch
from training import network, train, x

net = train(network()).eval()
torch.onnx.export(net, (x,), "traced.onnx", dynamo=False)
program = torch.onnx.export(net, (x,), dynamo=True, verbose=False, optimize=False)
print([node.op_type for node in program.model.graph])
