"""The bundle's `__main__`. Each program imports only its own part, because start-up time counts."""

import sys

if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036 (this runs on the user's image)
        sys.exit("The image's python3 is too old: it needs 3.9 or later.")
    if sys.argv[1:] == ["relay"]:
        from subagent.wire import relay

        relay.main()
    elif sys.argv[1:] == ["proxy"]:
        from subagent.proxy import main as proxy

        proxy.main()
    elif sys.argv[1:2] == ["terminal"]:
        from subagent.wire import terminal

        sys.exit(terminal.main(sys.argv[2:]))
    else:
        from subagent.runner import main as runner

        sys.exit(runner.main(sys.argv[1:]))
