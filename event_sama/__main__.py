"""`python -m event_sama`, which is also how `accelerate launch -m` and `torchrun -m` reach the commands."""

import sys

from event_sama.cli import main

if __name__ == "__main__":
    sys.exit(main())
