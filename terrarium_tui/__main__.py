from terrarium_tui.cli.main import main

main()
