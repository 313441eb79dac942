"""Run as a script: `hushtally prune`, killed at a chosen step.

For each line on standard input it forks, and the child gets SIGKILL just before its N-th rename or
delete. It prints the child's exit status. Forking spares the imports.
"""

import json
import os
import signal
import sys
from itertools import count

from hushtally.aggregator.commands import prune
from hushtally.aggregator.io.locations import Location


def run_until(step, arguments):
    steps = count()

    def fatal(function):
        def step_or_die(*given):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*given)

        return step_or_die

    os.replace, Location.remove = fatal(os.replace), fatal(Location.remove)
    sys.stdout = sys.stderr
    prune.command.main(arguments, standalone_mode=False)


if __name__ == "__main__":
    for line in sys.stdin:
        if not (child := os.fork()):
            run_until(*json.loads(line))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
