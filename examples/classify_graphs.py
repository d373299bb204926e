"""Classify graphs, as connectomes are classified, with two levels of DMoN pooling.

    python examples/classify_graphs.py PROTEINS.txt

The file holds the number of graphs; then, for each graph, a line `nodes class`, and for each of
its nodes a line `tag degree neighbours...`.
"""

import argparse
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from napari_fmriclust.algorithms import DMoNPooling
from napari_fmriclust.algorithms.dmon import propagate


def read_graphs(path):
    """A list of (features, adjacency, class). A node's features are its tag and its degree."""
    lines = (list(map(int, line.split())) for line in path.read_text().splitlines() if line.strip())
    raw = []
    for _ in range(next(lines)[0]):
        size, label = next(lines)
        nodes, adjacency = [next(lines) for _ in range(size)], torch.zeros(size, size)
        for index, (_, _, *neighbours) in enumerate(nodes):
            adjacency[index, neighbours] = 1
        raw.append((torch.tensor([node[0] for node in nodes]), adjacency, label))
    n_tags = 1 + max(int(tags.max()) for tags, _, _ in raw)
    classes = sorted({label for _, _, label in raw})
    return [
        (
            torch.cat([functional.one_hot(tags, n_tags), a.sum(1, keepdim=True).log1p()], 1),
            a,
            classes.index(label),
        )
        for tags, a, label in raw
    ]


def batches(graphs, size=32):
    """Padded batches of graphs of like size, in random order."""
    graphs = sorted(graphs, key=lambda graph: len(graph[0]) * (1 + float(torch.rand(()))))
    for start in (size * torch.randperm(-(-len(graphs) // size))).tolist():
        features, adjacencies, labels = zip(*graphs[start : start + size], strict=True)
        x = nn.utils.rnn.pad_sequence(features, batch_first=True)
        n, sizes = x.shape[1], torch.tensor([len(each) for each in features])
        a = torch.stack([functional.pad(each, (0, n - len(each)) * 2) for each in adjacencies])
        yield x, a, torch.arange(n) < sizes[:, None], torch.tensor(labels)


class Classifier(nn.Module):
    def __init__(self, channels, n_classes, width=32):
        super().__init__()
        self.convolutions = nn.ModuleList(nn.Linear(2 * n, width) for n in (channels, width))
        self.poolings = nn.ModuleList(DMoNPooling(width, n, width) for n in (8, 2))
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, n_classes))

    def forward(self, x, adjacency, mask):
        pooling_loss = 0
        for convolution, pooling in zip(self.convolutions, self.poolings, strict=True):
            x = convolution(torch.cat([x, propagate(adjacency, x)], -1)).relu()
            pooled = pooling(x, adjacency, mask)
            # Pooled features are sums, so they grow with the graph.
            x, adjacency, mask = pooled.features.log1p(), pooled.adjacency, None
            pooling_loss += pooled.loss()
        return self.head(x.mean(1)), pooling_loss


def run_epoch(model, graphs, optimizer=None):
    """The mean loss and the accuracy. Trains if given an optimiser."""
    total = correct = 0
    with torch.set_grad_enabled(optimizer is not None):
        for x, adjacency, mask, labels in batches(graphs):
            logits, pooling_loss = model(x, adjacency, mask)
            loss = functional.cross_entropy(logits, labels) + pooling_loss
            if optimizer:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            total += loss.item() * len(labels)
            correct += int((logits.argmax(1) == labels).sum())
    return total / len(graphs), correct / len(graphs)


def test_accuracy(graphs, seed, epochs):
    """On one 80/10/10 split, at the epoch with the best validation accuracy."""
    torch.manual_seed(seed)
    shuffled, tenth = [graphs[index] for index in torch.randperm(len(graphs))], len(graphs) // 10
    parts = {
        "train": shuffled[2 * tenth :],
        "validation": shuffled[:tenth],
        "test": shuffled[tenth : 2 * tenth],
    }
    model = Classifier(graphs[0][0].shape[1], 1 + max(graph[2] for graph in graphs))
    optimizer, history = torch.optim.Adam(model.parameters(), 0.003), []
    for epoch in range(1, epochs + 1):
        scores = {
            name: run_epoch(model, part, optimizer if name == "train" else None)
            for name, part in parts.items()
        }
        history.append(scores)
        columns = (
            f"{name} loss {loss:.3f} accuracy {share:.3f}" for name, (loss, share) in scores.items()
        )
        print(f"split {seed} epoch {epoch:2d}", *columns, sep=" | ")
    return max(history, key=lambda scores: (scores["validation"][1], -scores["validation"][0]))[
        "test"
    ][1]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graphs", type=Path)
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args(argv)
    graphs = read_graphs(arguments.graphs)
    accuracies = [test_accuracy(graphs, seed, arguments.epochs) for seed in range(arguments.splits)]
    mean = sum(accuracies) / len(accuracies)
    print(f"mean test accuracy {mean:.3f} ({', '.join(f'{each:.3f}' for each in accuracies)})")
    return mean


if __name__ == "__main__":
    main()
