# The arguments of Lightning's Trainer. null leaves one at its default.
gradient_clip_val: null
gradient_clip_algorithm: null
accumulate_grad_batches: null # Whole batches of train.batch for each step of the optimiser.
min_epochs: null
max_steps: null
min_steps: null
max_time: null
limit_train_batches: null
limit_val_batches: null
limit_test_batches: null # Of each epoch's test curve. The results always cover every test clip.
val_check_interval: null
check_val_every_n_epoch: null
num_sanity_val_steps: null # Here the default is 0.
log_every_n_steps: null # For train/batch_loss.
fast_dev_run: null # This and the next make it a debug run.
overfit_batches: null
detect_anomaly: null
profiler: null # simple, advanced or pytorch. It reports to RUN/logs/lightning/.
enable_progress_bar: null # Lightning's own. Here the default is false, as is the next one's.
enable_model_summary: null
deterministic: null
benchmark: null
sync_batchnorm: null
reload_dataloaders_every_n_epochs: null
plugins: null

# Each of these has its home elsewhere, and setting it here is refused with the key to use.
max_epochs: null
accelerator: null
devices: null
strategy: null
num_nodes: null
precision: null
callbacks: null
logger: null
default_root_dir: null
