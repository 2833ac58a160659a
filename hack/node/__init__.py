"""A real one-node Kubernetes that needs no Docker engine and no registry. Everything here runs as root.

One init process holds private network, mount, PID, UTS, IPC and cgroup namespaces, and every daemon is
started inside them. So the node has no uplink and changes no host setting, and the kernel ends all of its
processes and mounts when the init process ends. Only its cgroups and its state folder need removing.

Traffic crosses the network namespace through Unix sockets, which opens no route (relays.py).
"""
