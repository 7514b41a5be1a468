"""``python -m covering_core``."""

from covering_core.cli import main

if __name__ == "__main__":
    main()
