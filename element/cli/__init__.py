"""The command line, a file for each command. None of them imports NumPy until it runs."""

from typing import NoReturn


def main() -> NoReturn:
    """Run the `element` command."""
    # Late, because each worker process imports this module too.
    from element.cli.app import run

    run()
