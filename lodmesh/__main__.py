from lodmesh.cli import main

main(prog_name="lodmesh")
