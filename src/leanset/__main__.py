import sys

from leanset.cli import main

sys.exit(main())
