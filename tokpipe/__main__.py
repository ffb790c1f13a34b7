"""The `tokpipe` program."""

import gc


def run() -> None:
    """Run the command line."""
    gc.set_threshold(1_000_000)  # imports and tokenizer files make many objects, and little garbage
    from tokpipe.cli import main

    main()


if __name__ == "__main__":
    run()
