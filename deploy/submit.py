"""For spark-submit: `spark-submit --master URL submit.py stream --atlas ... --kafka ...`."""

from ripemap.main import main

main()
