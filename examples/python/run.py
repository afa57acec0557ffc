"""One task, which allot runs, measures and retries. Run: python3 run.py"""

from allot import Allot
from allot.types import Task

with Allot("--plugin", "retry", "--plugin", "scale", "--executor", "local") as allot:
    task: Task = {"name": "count", "command": ["seq", "1000"], "resources": {"memory": "100 MB"}}
    result = allot.run(task)
    print(result["status"], len(result["attempts"]))
