"""Prices for a profile that make the scripted model's costs easy to add up."""

DOLLAR_A_REQUEST = {"sonnet": {"input": 9000, "output": 10_000}}
