"""The same jobs done with stock tools."""
