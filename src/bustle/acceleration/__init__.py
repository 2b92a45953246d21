"""Layers that train channels-last 3D networks faster than PyTorch's own. `rewrite.fused_twin` puts them in."""
