import functools
import json

import pytest
import yaml

from hack import settings
from hack.shell import run


class Rendered(list):
    def all(self, kind):
        return [each for each in self if each["kind"] == kind]

    def one(self, kind, name, namespace=None):
        [found] = [
            each
            for each in self.all(kind)
            if each["metadata"]["name"] == name and namespace in (None, each["metadata"].get("namespace"))
        ]
        return found

    def pod(self, component):
        return self.one("Deployment", f"subagent-{component}")["spec"]["template"]

    def container(self, component):
        return self.pod(component)["spec"]["containers"][0]

    def env(self, component):
        return {each["name"]: each for each in self.container(component)["env"]}

    def rights(self, component):
        """(namespace, resource, verb) for all that is bound to a ServiceAccount. None is every namespace."""
        return {
            (binding["metadata"].get("namespace"), resource, verb)
            for binding in self.all("RoleBinding") + self.all("ClusterRoleBinding")
            if binding["subjects"][0]["name"] == f"subagent-{component}"
            for rule in self._role_of(binding)["rules"]
            for resource in rule["resources"]
            for verb in rule["verbs"]
        }

    def _role_of(self, binding):
        reference = binding["roleRef"]
        return self.one(reference["kind"], reference["name"], binding["metadata"].get("namespace"))


@pytest.fixture(scope="session")
def render():
    """`render(gateway={"replicas": 3})` gives the chart's objects, or raises with Helm's message."""

    @functools.cache
    def template(release, values):
        command = ("helm", "template", release, settings.CHART, "--namespace", settings.SYSTEM_NAMESPACE)
        return Rendered(filter(None, yaml.safe_load_all(run(*command, "--values", "-", stdin=values))))

    return lambda release=settings.RELEASE, **values: template(release, json.dumps(values))
