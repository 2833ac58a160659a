"""The smallest valid profile and run."""

from subagent.api.profile import Profile
from subagent.api.run import Run


def profile(**spec):
    base = {"image": "sandbox", "baseURL": "http://llm:4000/", "credentialsSecretRef": {"name": "model"}}
    return Profile.model_validate(
        {"metadata": {"name": "p", "namespace": "n", "uid": "1"}, "spec": base | spec}
    )


def run(name="r", **spec):
    return Run.model_validate(
        {"metadata": {"name": name, "namespace": "n", "uid": "2"}, "spec": {"prompt": "Go.", **spec}}
    )
