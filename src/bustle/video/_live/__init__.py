"""Frames from a camera or a network stream."""
