"""A small transformer's training step, for the tests of `record` and `replay`."""

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width, heads, fused):
        super().__init__()
        self.heads, self.fused = heads, fused
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(0.1)
        )

    def attend(self, q, k, v):
        if self.fused:
            return functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        scores = q @ k.mT / q.shape[-1] ** 0.5
        return (scores + torch.full_like(scores, -1e9).triu(1)).softmax(-1) @ v

    def forward(self, x):
        qkv = self.qkv(self.before_attention(x)).unflatten(-1, (3, self.heads, -1))
        x = x + self.mix(self.attend(*qkv.permute(2, 0, 3, 1, 4)).transpose(1, 2).flatten(2))
        return x + self.mlp(self.before_mlp(x))


class Transformer(nn.Module):
    def __init__(self, words, width, layers, fused):
        super().__init__()
        self.embed = nn.Embedding(words, width)
        self.blocks = nn.Sequential(*(Block(width, 4, fused) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, words, bias=False)

    def forward(self, tokens):
        return self.head(self.norm(self.blocks(self.embed(tokens))))


def training_step(device="cpu", *, words=64, width=32, length=16, layers=1, fused=True, dtype=None):
    """A function that takes one step, under autocast if there is a `dtype`."""
    torch.manual_seed(0)
    model = Transformer(words, width, layers, fused).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=True)
    tokens = torch.randint(words, (4, length + 1), device=device)

    def step():
        with torch.autocast(device, dtype, enabled=dtype is not None):
            logits = model(tokens[:, :-1])
            loss = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss

    return step
