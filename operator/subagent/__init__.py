"""Delegate long tasks to Claude Code in Kubernetes sandboxes."""

__version__ = "0.2.0"
