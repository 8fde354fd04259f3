from fewpad.cli.main import run

run()
