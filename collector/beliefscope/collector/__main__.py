import sys

from beliefscope.collector.cli import main

sys.exit(main())
