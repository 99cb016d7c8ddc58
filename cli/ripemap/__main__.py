"""Lets `python -m ripemap` run the command."""

from ripemap.main import main

if __name__ == "__main__":
    main()
