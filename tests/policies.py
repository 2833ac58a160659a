"""Reads NetworkPolicies."""


def namespaces(spec):
    return [
        peer["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"]
        for rule in spec["egress"]
        for peer in rule.get("to", [])
        if "podSelector" in peer
    ]
