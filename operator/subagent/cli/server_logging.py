"""Log output of the servers: one JSON object a line, or text for a person."""

import logging


def configure_logging(json: bool, level: str = "INFO") -> None:
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    if json:
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(
            JsonFormatter("{levelname}{name}{message}", style="{", rename_fields=names, timestamp=True)
        )
    else:
        handler.setFormatter(_WithContext("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.getLogger("subagent").setLevel(level)
    # At INFO, Kopf reports every handled event.
    logging.getLogger("kopf").setLevel(logging.WARNING)


class _WithContext(logging.Formatter):
    _STANDARD = frozenset({*vars(logging.makeLogRecord({})), "message", "asctime"})

    def formatMessage(self, record: logging.LogRecord) -> str:
        context = "".join(
            f" {key}={value}" for key, value in vars(record).items() if key not in self._STANDARD
        )
        return super().formatMessage(record) + context
