"""One module per subcommand, each with a command of the same name."""
