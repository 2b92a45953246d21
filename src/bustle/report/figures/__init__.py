"""Figures for the page and for a manuscript."""
