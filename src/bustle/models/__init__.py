"""Networks as plain modules: clips (N, C, T, H, W) in, logits (N, classes) out."""
