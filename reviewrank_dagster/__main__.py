from reviewrank_dagster.cli.main import main

main()
