"""From a dataset on disk to batches: manifest, split, cache, loader."""
