import sys

from org_agent.cli import main

sys.exit(main())
