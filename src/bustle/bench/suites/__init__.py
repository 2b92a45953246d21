"""One module for each benchmark that `bustle bench` runs."""
