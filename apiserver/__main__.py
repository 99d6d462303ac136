from apiserver.cli import main

main(prog_name="apiplane")
