"""The bundle's `__main__`. Each program imports only its own part, because start-up time counts."""

import gc
import sys
import zipimport


class ZipImporter(zipimport.zipimporter):
    """Python's own loads each module twice, the first time only to name its file.

    That includes compiling it, on an image whose Python cannot use our bytecode.
    """

    def get_filename(self, fullname: str) -> str:
        stem = self.archive + "/" + self.prefix + fullname.rpartition(".")[2]
        return stem + ("/__init__.py" if self.is_package(fullname) else ".py")


class GcPause:
    """For imports. They make many objects and little garbage, so the collector would search them in vain."""

    def __enter__(self) -> None:
        gc.disable()

    def __exit__(self, *_: object) -> None:
        gc.freeze()
        gc.enable()


if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036 (this runs on the user's image)
        sys.exit("The image's python3 is too old: it needs 3.9 or later.")
    sys.path_hooks.insert(0, ZipImporter)
    if sys.argv[1:] == ["relay"]:
        from subagent.wire import relay

        relay.main()
    elif sys.argv[1:] == ["serve"]:
        with GcPause():
            from subagent.runner import init

        init.serve()
    elif sys.argv[1:] == ["proxy"]:
        with GcPause():
            from subagent.proxy import main as proxy

        proxy.main()
    elif sys.argv[1:2] == ["terminal"]:
        from subagent.wire import terminal

        sys.exit(terminal.main(sys.argv[2:]))
    else:
        from subagent.runner import main as runner

        sys.exit(runner.main(sys.argv[1:]))
