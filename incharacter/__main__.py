from incharacter.cli.main import main

main()
