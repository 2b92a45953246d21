"""Runs, tables and dashboards in W&B."""
