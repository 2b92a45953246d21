"""From scores to figures: metrics, intervals, events and alarm curves."""
