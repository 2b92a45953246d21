"""Layers that train channels-last 3D networks faster than PyTorch's own. `fusion.fuse` puts them in."""
