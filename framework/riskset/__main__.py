from riskset.cli import main

main(prog_name="riskset")
