import sys

from shapeviz.cli import main

sys.exit(main())
