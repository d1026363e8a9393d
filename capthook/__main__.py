from capthook.cli.main import main

main(prog_name="capthook")
