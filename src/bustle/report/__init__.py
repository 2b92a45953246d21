"""Tables, figures, HTML and W&B runs, built from run folders and nothing else."""
