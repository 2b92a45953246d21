"""Triton kernels that train channels-last 3D networks faster on a CUDA GPU. `rewrite.fused_twin` puts them in."""
