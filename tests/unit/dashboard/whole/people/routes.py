"""Lists the dashboard's routes from its router."""

ONE_RUN = "/runs/{namespace}/{name}"


def routes(app):
    return {(each.method, each.resource.canonical) for each in app.router.routes() if each.method != "HEAD"}


def run_routes(app, name="first"):
    found = sorted(each for each in routes(app) if each[1].startswith(ONE_RUN))
    assert found
    return [(method, path.format(namespace="agents", name=name)) for method, path in found]
