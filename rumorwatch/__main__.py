from rumorwatch.cli import main

main(prog_name="rumorwatch")
