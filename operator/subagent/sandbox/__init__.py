"""What a run becomes: its settings, pod, ConfigMap, policy and start commands. Nothing here does I/O."""
