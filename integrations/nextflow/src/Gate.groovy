package allot

import groovy.transform.CompileStatic
import nextflow.Session
import nextflow.exception.ProcessException
import nextflow.processor.LocalPollingMonitor
import nextflow.processor.TaskArrayRun
import nextflow.processor.TaskFault
import nextflow.processor.TaskHandler
import nextflow.processor.TaskMonitor
import nextflow.processor.TaskRun

import java.util.concurrent.CompletableFuture
import java.util.concurrent.Executor
import java.util.concurrent.Executors
import java.util.function.Consumer

/**
 * Stands before an executor's monitor, and lets each attempt through when allot says so. No thread
 * waits meanwhile, so a delay or a full meter holds up nothing else.
 */
@CompileStatic
class Gate implements TaskMonitor {

    @Delegate
    final TaskMonitor monitor
    private final Session session
    private final Client client
    private final Consumer<String> stop
    private final Executor answers = Executors.newSingleThreadExecutor { Runnable work ->
        Thread thread = new Thread(work, 'allot gate')
        thread.daemon = true
        return thread
    }

    Gate(TaskMonitor monitor, Session session, Client client, Consumer<String> stop) {
        this.monitor = monitor
        this.session = session
        this.client = client
        this.stop = stop
        if (monitor instanceof LocalPollingMonitor) {
            LocalRoom.watch((LocalPollingMonitor) monitor)
        }
    }

    @Override
    void schedule(TaskHandler handler) {
        List<TaskHandler> members = handler.task instanceof TaskArrayRun ? ((TaskArrayRun) handler.task).children : [handler]
        if (!members.every { TaskHandler member -> member.task.config instanceof SizedConfig }) {
            stop.accept("allot could not size a task of ${handler.task.processor.name}: this Nextflow made it in an unknown way.".toString())
        } else if (handler.task instanceof TaskArrayRun) {
            scheduleArray(handler, members)
        } else {
            scheduleTask(TimedHandler.inPlaceOf(handler))
        }
    }

    private static SizedConfig configOf(TaskHandler handler) {
        return (SizedConfig) handler.task.config
    }

    private void scheduleTask(TaskHandler handler) {
        whenAnswered([submit(handler, null)]) { List<Map> all -> all[0].action == 'run' ? monitor.schedule(handler) : refuse(handler, all[0]) }
    }

    /** An array has one request, so members that no larger amount would suit go in arrays of their own. */
    private void scheduleArray(TaskHandler array, List<TaskHandler> members) {
        Collection<List<TaskHandler>> kinds = members.groupBy { TaskHandler member -> JobArray.kindOf(configOf(member)) }.values()
        if (kinds.size() > 1) {
            kinds.each { List<TaskHandler> kind -> resubmit(kind*.task) }
            return
        }
        JobArray.giveLargest(array.task, members.collect { TaskHandler member -> configOf(member) })
        whenAnswered(members.collect { TaskHandler member -> submit(member, array.task) }) { List<Map> all ->
            List<TaskHandler> admitted = []
            all.eachWithIndex { Map answer, int i -> answer.action == 'run' ? admitted.add(members[i]) : refuse(members[i], answer) }
            if (admitted.size() == members.size()) {
                launchArray(array)
            } else if (admitted) {
                scheduleAdmitted(admitted*.task, array.task)
            }
        }
    }

    private void resubmit(List<TaskRun> tasks) {
        tasks.first().processor.executor.submit(Internals.arrayOf(tasks))
    }

    private void scheduleAdmitted(List<TaskRun> tasks, TaskRun whole) {
        TaskArrayRun rest = Internals.arrayOf(tasks)
        rest.config = whole.config
        rest.children.each { TaskHandler member -> configOf(member).currentAttempt().handler = member }
        launchArray(rest.processor.executor.createTaskHandler(rest))
    }

    private void launchArray(TaskHandler array) {
        List<SizedConfig> members = ((TaskArrayRun) array.task).children.collect { TaskHandler member -> configOf(member) }
        JobArray.addFlags((TaskArrayRun) array.task, members)
        boolean isChanged = members.any { SizedConfig member -> member.currentAttempt().directives || member.currentAttempt().flags }
        monitor.schedule(isChanged ? ArrayHandler.inPlaceOf(array, this.&failWithArray) : array)
    }

    private void failWithArray(TaskHandler member, Throwable error) {
        configOf(member).currentAttempt().refusedInArray = true
        member.task.error = error
        finalizeUnstarted(member)
    }

    private CompletableFuture<Map> submit(TaskHandler handler, TaskRun array) {
        SizedConfig config = configOf(handler)
        if (config.currentAttempt().handler != null) {
            config.currentAttempt().endInRerun()
            config.advance()
        }
        config.currentAttempt().handler = handler
        Map shared = array == null ? null : Request.resourcesIn(array.config)
        Map resources = config.currentAttempt().directives ? Request.resourcesIn(config) : null
        String queue = Request.queueIn((array ?: handler.task).config)
        return client.send('submit', [id: config.sizedTask().id, queue: queue, resources: resources, array: shared])
    }

    private void whenAnswered(List<CompletableFuture<Map>> calls, Consumer<List<Map>> then) {
        CompletableFuture.allOf(calls as CompletableFuture[])
            .thenRunAsync({ then.accept(calls*.join()) } as Runnable, answers)
            .whenCompleteAsync({ Void done, Throwable error ->
                if (error != null) {
                    stop.accept(error.cause.message ?: error.cause.toString())
                }
            }, answers)
    }

    /** The task fails without running, and Nextflow takes the refusal's action as its strategy. */
    private void refuse(TaskHandler handler, Map refusal) {
        configOf(handler).currentAttempt().refuse(refusal)
        handler.task.error = new ProcessException("allot: ${refusal.reason}")
        session.notifyTaskPending(handler)
        finalizeUnstarted(handler)
    }

    private void finalizeUnstarted(TaskHandler handler) {
        TaskFault fault = Internals.finalizeTask(handler)
        session.notifyTaskComplete(handler)
        if (fault != null) {
            session.fault(fault, handler)
        }
    }

}
