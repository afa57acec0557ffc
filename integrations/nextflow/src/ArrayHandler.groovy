package allot

import groovy.transform.CompileStatic
import nextflow.exception.ProcessFailedException
import nextflow.executor.AbstractGridExecutor
import nextflow.executor.GridTaskHandler
import nextflow.processor.TaskArrayRun
import nextflow.processor.TaskHandler

import java.util.function.BiConsumer

/** Submits a job array that a policy has changed. Nextflow would end the run if the scheduler refused it. */
@CompileStatic
class ArrayHandler extends GridTaskHandler {

    private final BiConsumer<TaskHandler, Throwable> onRefused

    private ArrayHandler(TaskHandler own, BiConsumer<TaskHandler, Throwable> onRefused) {
        super(own.task, (AbstractGridExecutor) own.task.processor.executor)
        this.onRefused = onRefused
    }

    /** `onRefused` is told of each member. */
    static TaskHandler inPlaceOf(TaskHandler own, BiConsumer<TaskHandler, Throwable> onRefused) {
        return own.getClass() == GridTaskHandler ? new ArrayHandler(own, onRefused) : own
    }

    @Override
    void submit() {
        try {
            super.submit()
        } catch (ProcessFailedException error) {
            TaskArrayRun array = (TaskArrayRun) task
            List<TaskHandler> members = array.children
            members.each { TaskHandler member -> member.task.stdout = array.getStdout() }
            decProcessForks()
            // The monitor goes on to follow the array's members.
            array.children = []
            members.each { TaskHandler member -> onRefused.accept(member, error) }
        }
    }

}
