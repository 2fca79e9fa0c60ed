"""`python -m kernward` is the `kernward` command."""

import sys

from kernward.cli.main import main

sys.exit(main())
