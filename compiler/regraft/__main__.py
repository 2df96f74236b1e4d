from regraft.cli.startup import run

run("regraft")
