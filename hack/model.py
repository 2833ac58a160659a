"""Which model the local installation talks to: the scripted one, or the one that the user names."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from hack.endpoint import Endpoint
from hack.shell import Failure

MAX_KEY_BYTES = 16_384


@dataclass(frozen=True)
class Model:
    url: str
    key: str = field(repr=False)

    @classmethod
    def chosen(cls, url: str, key_file: str) -> "Model | None":
        if not url and not key_file:
            return None
        if not url or not key_file:
            raise Failure("MODEL_URL and MODEL_KEY_FILE go together. If no key is needed, make one up.")
        Endpoint.of(url)
        return cls(url, _read_key(Path(key_file).expanduser()))

    def url_at(self, host: str) -> str:
        model = Endpoint.of(self.url)
        if host == model.host:
            return self.url
        return urlsplit(self.url)._replace(netloc=str(Endpoint(host, model.port))).geturl()


def _read_key(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            key = file.read(MAX_KEY_BYTES + 1).strip()
    except OSError as error:
        raise Failure(f"cannot read MODEL_KEY_FILE {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Failure(f"MODEL_KEY_FILE {path} is not UTF-8 text: save it again as UTF-8") from None
    if not 0 < len(key) <= MAX_KEY_BYTES or not all("!" <= character <= "~" for character in key):
        raise Failure(f"MODEL_KEY_FILE {path} must hold only the key: one word of printable ASCII")
    return key
