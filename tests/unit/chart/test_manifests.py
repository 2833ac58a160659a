import yaml

from hack import manifests


def test_install_yaml_is_what_the_chart_renders():
    assert manifests.INSTALL.read_text() == manifests.render(), "run `make generate`"


def test_install_yaml_holds_no_key_and_needs_none():
    text = manifests.INSTALL.read_text()
    objects = [each for each in yaml.safe_load_all(text) if each["kind"] != "CustomResourceDefinition"]

    assert "secret" not in yaml.safe_dump(objects).lower()


def test_install_yaml_makes_each_namespace_before_it_uses_it():
    made = {None}
    for each in yaml.safe_load_all(manifests.INSTALL.read_text()):
        assert each["metadata"].get("namespace") in made
        if each["kind"] == "Namespace":
            made.add(each["metadata"]["name"])
