from fer3d.cli import main

main()
