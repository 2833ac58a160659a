from urllib.request import ProxyHandler, build_opener


def direct_opener(*handlers):
    """Ignores the environment's HTTP proxy, which cannot reach a test's servers."""
    return build_opener(ProxyHandler({}), *handlers)
