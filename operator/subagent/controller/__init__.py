"""The operator. Follow one run in this order:

`watches` (Kopf) fills the `store`, which wakes the `queue`. `runs` gathers one run's situation and asks
the pure `lifecycle` what to do. `effects` does it, and `streams` carries commands and reports.
"""
