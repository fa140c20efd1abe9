"""One stage of a run that has begun, for spark-submit.

prepare  read the input, hold rows out, and encode the rest into shards
score    train the ELM committee on the other folds, and score the rows of FOLD
size     search for the smallest size that is within max_loss
select   pick rows from FOLD with the genetic algorithm
write    copy the chosen rows to the store

When an Airflow task submits it, it stays for the run's later stages too.
"""

import argparse
import sys
from typing import get_args

from leanset.nightly.stages import Stage, run_job

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("store", help="the folder or s3:// prefix that holds the run")
    parser.add_argument("run", help="the run's id")
    parser.add_argument("stage", choices=get_args(Stage))
    parser.add_argument("fold", type=int, nargs="?", default=0, help="counted from 0")
    arguments = parser.parse_args()
    sys.exit(run_job(arguments.store, arguments.run, arguments.stage, arguments.fold))
