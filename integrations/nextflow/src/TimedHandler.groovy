package allot

import groovy.transform.CompileStatic
import nextflow.exception.ProcessException
import nextflow.executor.local.LocalExecutor
import nextflow.executor.local.LocalTaskHandler
import nextflow.processor.TaskHandler
import nextflow.processor.TaskRun

/**
 * Runs a local task that has a time limit. Some releases of Nextflow kill it at the limit and ask for its
 * exit status before it has gone, which aborts the run. Here that is a failure like any other.
 */
@CompileStatic
class TimedHandler extends LocalTaskHandler {

    private static final long LONGEST_WAIT = 5000

    private boolean killed

    private TimedHandler(TaskHandler own) {
        super(own.task, (LocalExecutor) own.task.processor.executor)
    }

    static TaskHandler inPlaceOf(TaskHandler own) {
        return own.getClass() == LocalTaskHandler && own.task.config.getTime() ? new TimedHandler(own) : own
    }

    @Override
    boolean checkIfCompleted() {
        try {
            boolean completed = super.checkIfCompleted()
            if (completed && killed) {
                task.error = new ProcessException("Process exceeded running time limit (${task.config.getTime()})")
            }
            if (completed && task.error != null) {
                awaitWrapper()
            }
            return completed
        } catch (IllegalThreadStateException stillRunning) {
            killed = true
            return false
        }
    }

    /** Other releases do not wait at all, and the wrapper has yet to note a kill for lack of memory. */
    @SuppressWarnings('BusyWait') // Another process writes the file, so there is no lock to wait on.
    private void awaitWrapper() {
        long deadline = System.currentTimeMillis() + LONGEST_WAIT
        while (!task.workDir.resolve(TaskRun.CMD_EXIT).exists() && System.currentTimeMillis() < deadline) {
            Thread.sleep(50)
        }
    }

}
