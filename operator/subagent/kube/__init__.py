"""A thin asyncio layer over the `kubernetes` package: plain JSON objects, watches, exec and a Lease.

The package supplies configuration, credentials and TLS. Its generated models, exec helper and leader
election are not used: they cost time on every object, drop exit codes, and have no deadlines.
"""
