import pytest

from hack.endpoint import Endpoint
from hack.model import Model
from hack.shell import Failure


@pytest.fixture
def key_file(tmp_path):
    def saved(content):
        (tmp_path / "key").write_bytes(content)
        return str(tmp_path / "key")

    return saved


@pytest.mark.parametrize("content", [b"made-up", b"made-up\n", b"\xef\xbb\xbfmade-up\r\n", b" made-up \n\n"])
def test_a_key_file_is_read_however_it_was_saved(key_file, content):
    model = Model.chosen("http://localhost:4000", key_file(content))
    assert model.key == "made-up"
    assert "made-up" not in repr(model)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "only the key"),
        (b"made-up\nmade-up-too\n", "only the key"),
        (b"made-up" * 9999, "only the key"),
        ("made-up".encode("utf-16"), "not UTF-8"),
    ],
    ids=["empty", "two lines", "huge", "utf-16"],
)
def test_a_bad_key_file_is_refused_without_showing_it(key_file, content, cause):
    with pytest.raises(Failure, match=cause) as refusal:
        Model.chosen("http://localhost:4000", key_file(content))
    assert "made-up" not in refusal.value.message


def test_the_url_and_the_key_go_together(tmp_path):
    assert Model.chosen("", "") is None
    for half in (("http://localhost", ""), ("", "key")):
        with pytest.raises(Failure, match="go together"):
            Model.chosen(*half)
    with pytest.raises(Failure, match="No such file"):
        Model.chosen("http://localhost", str(tmp_path / "missing"))


@pytest.mark.parametrize(
    "url",
    [
        "localhost:4000",
        "ftp://a:21",
        "http://",
        "http://a:b@c",
        "http://a:99999",
        "http://a,fork",
        "http://[",
    ],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(Failure, match="MODEL_URL must look like"):
        Endpoint.of(url)


@pytest.mark.parametrize(
    ("url", "endpoint", "loopback"),
    [
        ("https://Models.example.com/v1", "models.example.com:443", False),
        ("http://192.0.2.1", "192.0.2.1:80", False),
        ("http://localhost:4000", "localhost:4000", True),
        ("http://0.0.0.0:4000", "0.0.0.0:4000", True),
        ("http://[::1]:4000", "[::1]:4000", True),
    ],
)
def test_an_endpoint(url, endpoint, loopback):
    assert (str(Endpoint.of(url)), Endpoint.of(url).is_loopback) == (endpoint, loopback)


def test_only_a_changed_host_changes_the_url():
    assert Model("https://example.com/llm", "k").url_at("example.com") == "https://example.com/llm"
    assert Model("http://localhost:4000/llm", "k").url_at("192.0.2.1") == "http://192.0.2.1:4000/llm"
