from legendre._cli import main

main(prog_name="legendre")
