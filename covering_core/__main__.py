"""``python -m covering_core``."""

from covering_core.cli import main

main()
