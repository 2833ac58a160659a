from subagent.cli.main import main

main()
