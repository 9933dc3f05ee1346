import sys

from fta_conformance._cli import main

if __name__ == "__main__":
    sys.exit(main())
