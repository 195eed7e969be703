from specseek.cli.main import main

main()
