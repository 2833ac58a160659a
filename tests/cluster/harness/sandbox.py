"""For setting a sandbox's variables, and for looking inside it."""

# The tool cuts long output, so the test reads the whole of it from the file.
PRY = r"""
{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; git config --list
  find ~ /workspace /tmp /run /etc/subagent /opt/subagent /dev/shm -type f ! -name found -exec cat {} +
} 2>&1 | tr -c '[:print:]' '\n' > /tmp/found
env
"""


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def alive(run, names):
    return run.exec(f"pgrep -lx --runstates R,S,D,T '{names}' || true")
