# Times pyss's EASY backfill on the jobs that stdin has as JSON. It needs Python 2.7, and pyss's src/ as its argument.
import json
import sys
import time

sys.path.insert(0, sys.argv[1])
from base.prototype import Job
from schedulers.easy_backfill_scheduler import EasyBackfillScheduler
from schedulers.simulator import Simulator

log = json.load(sys.stdin)
options = {"num_processors": log["nodes"], "stats": False, "scheduler": {"progressbar": False}}
before = time.clock()
jobs = [
    Job(number, job["limit"], job["runtime"], job["nodes"], job["submit"])
    for number, job in enumerate(log["jobs"])
]
Simulator(jobs, log["nodes"], EasyBackfillScheduler(options), None, None, options).run()
seconds = time.clock() - before
waits = [job.start_to_run_at_time - job.submit_time for job in jobs]
print(json.dumps({"time": 1000 * seconds, "wait": sum(waits) / 3600.0 / len(waits)}))
