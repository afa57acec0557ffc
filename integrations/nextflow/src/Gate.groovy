package allot

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.Session
import nextflow.exception.ProcessException
import nextflow.exception.ProcessUnrecoverableException
import nextflow.processor.LocalPollingMonitor
import nextflow.processor.TaskArrayRun
import nextflow.processor.TaskFault
import nextflow.processor.TaskHandler
import nextflow.processor.TaskMonitor
import nextflow.processor.TaskPollingMonitor
import nextflow.processor.TaskRun

import java.util.concurrent.CompletableFuture
import java.util.concurrent.CompletionException
import java.util.concurrent.Executors
import java.util.concurrent.Future
import java.util.concurrent.ScheduledExecutorService
import java.util.concurrent.TimeUnit
import java.util.function.Consumer

/**
 * Stands before an executor's monitor. It holds each task until the executor has room, sizes it then, and
 * lets it through when allot says so. All but `schedule` runs on one thread, which waits for no task.
 */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class Gate implements TaskMonitor {

    /** In seconds. An attempt that allot keeps waiting for longer gives up its slot, so that it holds up nothing else. */
    private static final long LONGEST_ANSWER = 1

    @Delegate
    final TaskMonitor monitor
    private final Session session
    private final Client client
    private final Consumer<String> stop
    private final Backlog backlog
    private final StuckJobs stuckJobs
    private final ScheduledExecutorService thread = Executors.newSingleThreadScheduledExecutor { Runnable work ->
        Thread made = new Thread(work, 'allot gate')
        made.daemon = true
        return made
    }

    Gate(TaskPollingMonitor monitor, Session session, Client client, Consumer<String> stop) {
        this.monitor = monitor
        this.session = session
        this.client = client
        this.stop = stop
        backlog = new Backlog(monitor.getCapacity(), Internals.capacityOf(monitor))
        stuckJobs = new StuckJobs(monitor, { TaskHandler handler, Throwable error -> soon { failAsRefused(handler, error) } })
        if (monitor instanceof LocalPollingMonitor) {
            LocalRoom.watch((LocalPollingMonitor) monitor)
        }
        // Nothing tells when a container that a task waits for has been built.
        thread.scheduleWithFixedDelay(step { }, 1, 1, TimeUnit.SECONDS)
    }

    @Override
    void schedule(TaskHandler handler) {
        List<TaskHandler> members = Backlog.membersOf(handler)
        if (!members.every { TaskHandler member -> member.task.config instanceof SizedConfig }) {
            stop.accept("allot could not size a task of ${handler.task.processor.name}: this Nextflow made it in an unknown way.".toString())
            return
        }
        for (TaskHandler member : members) {
            session.notifyTaskPending(member)
            SizedConfig.of(member).prepareToWait()
        }
        soon { backlog.add(handler) }
    }

    private void soon(Runnable work) {
        thread.execute(step(work))
    }

    /** Does the work, and then releases what there is room for. */
    private Runnable step(Runnable work) {
        return { ->
            try {
                work.run()
                TaskHandler next
                while (session.canSubmitTasks() && (next = backlog.takeNext()) != null) {
                    release(next)
                }
            } catch (Exception | LinkageError | AssertionError error) {
                log.debug 'allot cannot submit a task', error
                Throwable cause = error instanceof CompletionException ? error.cause : error
                stop.accept(cause.message ?: cause.toString())
            }
        } as Runnable
    }

    /** A handler copies directives as it is made, and an array writes its members' scripts, so both are made anew. */
    private void release(TaskHandler held) {
        List<TaskHandler> rendered = Backlog.membersOf(held).findAll { TaskHandler member -> render(member) }
        if (held.task instanceof TaskArrayRun) {
            // An array has one request, so members that no larger amount would suit go in arrays of their own.
            rendered.groupBy { TaskHandler member -> JobArray.kindOf(SizedConfig.of(member)) }.values().each { List<TaskHandler> kind ->
                releaseArray(Internals.arrayOf(kind*.task))
            }
        } else if (rendered) {
            TaskHandler handler = TimedHandler.inPlaceOf(held.task.processor.executor.createTaskHandler(held.task))
            admit([handler], null) { List<TaskHandler> admitted ->
                Attempt attempt = SizedConfig.of(handler).currentAttempt()
                if (attempt.raised || attempt.reduced) {
                    stuckJobs.watch(handler)
                }
                Internals.enqueue(monitor, handler)
            }
        }
    }

    /** Only a cap can hold a task at a size that its script refuses. */
    private boolean render(TaskHandler handler) {
        try {
            SizedConfig.of(handler).renderInto(handler.task)
            return true
        } catch (Exception | AssertionError error) {
            SizedConfig.of(handler).currentAttempt().handler = handler
            failUnstarted(handler, new ProcessUnrecoverableException("Process `${handler.task.name}` script contains error(s)".toString(), error))
            return false
        }
    }

    private void releaseArray(TaskArrayRun whole) {
        JobArray.giveLargest(whole, whole.children.collect { TaskHandler member -> SizedConfig.of(member) })
        admit(whole.children, whole) { List<TaskHandler> admitted ->
            launchArray(admitted.size() == whole.children.size() ? whole : partOf(whole, admitted*.task))
        }
    }

    private TaskArrayRun partOf(TaskArrayRun whole, List<TaskRun> tasks) {
        TaskArrayRun part = Internals.arrayOf(tasks)
        part.config = whole.config
        part.children.each { TaskHandler member -> SizedConfig.of(member).currentAttempt().handler = member }
        return part
    }

    private void launchArray(TaskArrayRun array) {
        List<SizedConfig> members = array.children.collect { TaskHandler member -> SizedConfig.of(member) }
        JobArray.addFlags(array, members)
        TaskHandler handler = array.processor.executor.createTaskHandler(array)
        if (members.any { SizedConfig member -> member.currentAttempt().directives || member.currentAttempt().flags }) {
            handler = ArrayHandler.inPlaceOf(handler, this.&failAsRefused)
            array.children.each { TaskHandler member -> stuckJobs.watch(member) }
        }
        Internals.enqueue(monitor, handler)
    }

    /** Asks allot whether each may start. `launch` gets those that may, if there are any. */
    private void admit(List<TaskHandler> handlers, TaskRun array, Consumer<List<TaskHandler>> launch) {
        List<CompletableFuture<Map>> calls = handlers.collect { TaskHandler handler -> submit(handler, array) }
        CompletableFuture<Void> answered = CompletableFuture.allOf(calls as CompletableFuture[])
        Runnable standAside = step {
            if (!answered.done) {
                handlers.each { TaskHandler handler -> backlog.standAside(handler) }
            }
        }
        Future<?> patience = thread.schedule(standAside, LONGEST_ANSWER, TimeUnit.SECONDS)
        answered.whenComplete { Void done, Throwable error ->
            soon {
                patience.cancel(false)
                List<TaskHandler> admitted = []
                handlers.eachWithIndex { TaskHandler handler, int i ->
                    backlog.occupy(handler)
                    Map answer = calls[i].join()
                    answer.action == 'run' ? admitted.add(handler) : refuse(handler, answer)
                }
                if (admitted) {
                    launch.accept(admitted)
                }
            }
        }
    }

    private CompletableFuture<Map> submit(TaskHandler handler, TaskRun array) {
        SizedConfig config = SizedConfig.of(handler)
        Attempt attempt = config.currentAttempt()
        attempt.handler = handler
        backlog.occupy(handler)
        // By then allot has its record, so the next task is sized knowing of it.
        attempt.ended.thenRun { soon { backlog.vacate(handler) } }
        Map shared = array == null ? null : Request.resourcesIn(array.config)
        Map resources = attempt.directives ? Request.resourcesIn(config) : null
        String queue = Request.queueIn((array ?: handler.task).config)
        return client.send('submit', [id: config.sizedTask().id, queue: queue, resources: resources, array: shared])
    }

    /** The task fails without running, and Nextflow takes the refusal's action as its strategy. */
    private void refuse(TaskHandler handler, Map refusal) {
        SizedConfig.of(handler).currentAttempt().refuse(refusal)
        failUnstarted(handler, new ProcessException("allot: ${refusal.reason}"))
    }

    private void failAsRefused(TaskHandler handler, Throwable error) {
        SizedConfig.of(handler).currentAttempt().refusedByScheduler = true
        failUnstarted(handler, error)
    }

    private void failUnstarted(TaskHandler handler, Throwable error) {
        handler.task.error = error
        TaskFault fault = Internals.finalizeTask(handler)
        session.notifyTaskComplete(handler)
        if (fault != null) {
            session.fault(fault, handler)
        }
    }

}
