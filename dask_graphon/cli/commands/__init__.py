"""One module for each command. Its `run_command` returns the lines of its summary."""
