"""Opacus's accuracy and CPU time, with Hushtally's model, optimiser and averaging of weights.

It is given its best options: ghost clipping, the PRV accountant, and batches taken straight from
the tensors, which is much faster than its DataLoader. It does not centre the inputs privately, as
Hushtally does, so all of its steps go to descent.
"""

import json
import sys
import time
from itertools import pairwise

import numpy as np
import torch
from opacus import PrivacyEngine
from opacus.accountants.utils import get_noise_multiplier
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.set_num_threads(1)
pixels, labels, test_pixels, test_labels = map(torch.from_numpy, np.load(sys.argv[1]).values())
settings = json.loads(sys.argv[2])
rate = settings["sampling_rate"]

sizes = [pixels.shape[1], *settings["hidden"], 10]
layers = [nn.Linear(*shape) for shape in pairwise(sizes)]
for layer in layers:
    nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
nn.init.zeros_(layers[-1].weight)
network = nn.Sequential(*[part for layer in layers for part in (layer, nn.Tanh())][:-1])
adam = torch.optim.Adam(network.parameters(), settings["learning_rate"])

start = time.process_time()
inputs, labels = pixels / 127.5 - 1, labels.long()
model, optimiser, criterion, _ = PrivacyEngine().make_private(
    module=network,
    optimizer=adam,
    criterion=nn.CrossEntropyLoss(),
    data_loader=DataLoader(TensorDataset(inputs, labels), round(rate * len(labels))),
    noise_multiplier=get_noise_multiplier(
        target_epsilon=settings["epsilon"],
        target_delta=settings["delta"],
        sample_rate=rate,
        steps=settings["steps"],
        accountant="prv",
    ),
    max_grad_norm=settings["clip"],
    grad_sample_mode="ghost",
)
averages = [weights.detach().clone() for weights in network.parameters()]
for step in range(1, settings["steps"] + 1):
    sample = torch.nonzero(torch.rand(len(labels)) < rate)[:, 0]
    optimiser.zero_grad()
    criterion(model(inputs.index_select(0, sample)), labels[sample]).backward()
    optimiser.step()
    for average, weights in zip(averages, network.parameters(), strict=True):
        average.lerp_(weights.detach(), 9 / (step + 8))
seconds = time.process_time() - start

with torch.no_grad():
    for average, weights in zip(averages, network.parameters(), strict=True):
        weights.copy_(average)
    right = network.eval()(test_pixels / 127.5 - 1).argmax(1) == test_labels
print(json.dumps({"accuracy": 100 * right.float().mean().item(), "seconds": seconds}))
