package allot

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.Session
import nextflow.exception.AbortOperationException
import nextflow.exception.AbortRunException
import nextflow.exception.AbortSignalException
import nextflow.executor.Executor
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskArrayRun
import nextflow.processor.TaskHandler
import nextflow.processor.TaskPollingMonitor
import nextflow.processor.TaskProcessor
import nextflow.processor.TaskRun
import nextflow.script.ScriptType
import nextflow.trace.TraceObserver
import nextflow.trace.TraceObserverFactory
import nextflow.trace.TraceRecord

import java.util.concurrent.CompletableFuture
import java.util.concurrent.CompletionException
import java.util.concurrent.atomic.AtomicBoolean
import java.util.concurrent.atomic.AtomicReference

/**
 * Puts one run under allot. Nextflow only logs what an observer throws, so a fault here stops the run
 * itself. The terminal shows only loggers whose names begin with `nextflow`.
 */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class AllotObserver implements TraceObserver, TraceObserverFactory {

    private final AtomicReference<String> problem = new AtomicReference<>()
    private final AtomicBoolean closed = new AtomicBoolean()
    private Session session
    private Client client
    private Metrics metrics
    private CompletableFuture<Map> started
    private volatile boolean begun

    @Override
    Collection<TraceObserver> create(Session session) {
        this.session = session
        Internals.check()
        String ownPlugins = System.getenv('ALLOT_OWN_PLUGINS_DEFAULT')
        List<TraceObserver> others = ownPlugins == null ? [] as List<TraceObserver> : Internals.restoreDefaultPlugins(session, ownPlugins)
        client = new Client(this.&stop)
        metrics = new Metrics(session)
        stopWithWrapper()
        // allot starts while Nextflow compiles the pipeline.
        started = client.send('start', [
            pipeline: session.manifest.name ?: "${session.baseDir}/${session.scriptName}".toString(),
            profile: session.profile,
            name: session.runName,
            stub: session.stubRun,
        ])
        return others + [this as TraceObserver]
    }

    @Override
    void onProcessCreate(TaskProcessor processor) {
        stoppingOnError("allot cannot hook the process ${processor.name}") {
            Executor executor = processor.executor
            if (executor.monitor !instanceof Gate) {
                Internals.setMonitor(executor, new Gate((TaskPollingMonitor) executor.monitor, session, client, this.&stop))
            }
            SizedProcess process = new SizedProcess(processor, client, metrics)
            Internals.onNewTask(processor) { TaskRun task ->
                task.config = new SizedConfig(task.config, new SizedTask(task, process))
            }
            if (processor.taskBody.type == ScriptType.SCRIPTLET) {
                processor.taskBody.closure = new ScriptRenderer(processor, processor.taskBody.closure)
            }
        }
    }

    @Override
    void onFlowBegin() {
        try {
            started.join()
        } catch (CompletionException error) {
            stop(error.cause.message)
        }
        begun = true
        if (problem.get()) {
            throw new AbortRunException()
        }
    }

    @Override
    void onProcessStart(TaskHandler handler, TraceRecord trace) {
        stoppingOnError("allot cannot watch a task of ${handler.task.processor.name}") {
            SizedConfig.of(handler).currentAttempt().watch()
        }
    }

    /** A failure that Nextflow asked the strategy about has been reported already. */
    @Override
    void onProcessComplete(TaskHandler handler, TraceRecord trace) {
        TaskRun task = handler.task
        stoppingOnError("allot cannot record a task of ${task.processor.name}") {
            Attempt attempt = task instanceof TaskArrayRun ? null : SizedConfig.of(handler).currentAttempt()
            if (attempt == null || attempt.hasEnded() || closed.get()) {
                return
            }
            // A task that lost its Kubernetes node is marked as aborted, and so is every rerun of it.
            if (task.errorAction == ErrorStrategy.RETRY && task.failed) {
                attempt.endInRerun()
            } else if (task.aborted && !task.canBind) {
                attempt.end(Outcomes.ofAny(task, trace) + [cause: 'cancelled'])
            } else if (task.failed) {
                attempt.end(Outcomes.ofFailure(attempt, task.error), ErrorStrategy.TERMINATE, null, true)
            } else {
                Map outcome = Outcomes.ofAny(task, trace)
                if (task.type == ScriptType.SCRIPTLET) {
                    metrics.noteSuccess((Map) outcome.usage)
                }
                attempt.end(outcome)
            }
        }
    }

    @Override
    void onFlowComplete() {
        if (closed.getAndSet(true)) {
            return
        }
        try {
            List<String> summary = client.send('close', [status: status()]).join().summary as List<String>
            // Nextflow draws its progress until it exits.
            addShutdownHook { summary.each { String line -> System.err.println(line) } }
        } catch (CompletionException error) {
            abort(error.cause.message)
        }
    }

    /** `allot nextflow` passes signals on, but cannot pass on a SIGKILL. */
    private void stopWithWrapper() {
        String pid = System.getenv('ALLOT_WRAPPER_PID')
        if (pid) {
            CompletableFuture<?> exit = ProcessHandle.of(pid as long).orElse(null)?.onExit() ?: CompletableFuture.completedFuture(null)
            exit.thenRun { stop('allot nextflow was killed, so its run stops.') }
        }
    }

    private String status() {
        if (session.success) {
            return session.statsObserver?.stats?.ignoredCount ? 'incomplete' : 'completed'
        }
        return session.error instanceof AbortSignalException ? 'cancelled' : 'failed'
    }

    private void stoppingOnError(String what, Runnable work) {
        try {
            work.run()
        } catch (Exception | LinkageError error) {
            log.debug what, error
            stop("${what}: ${error.message}")
        }
    }

    /** Once the run is closed, allot exits and refuses late calls, and neither is a fault. */
    private void stop(String message) {
        if (!closed.get()) {
            abort(message)
        }
    }

    /** Before the run has begun, `onFlowBegin` does the stopping. */
    private void abort(String message) {
        if (problem.compareAndSet(null, message)) {
            log.error message
            if (begun) {
                session.abort(new AbortOperationException(message))
            }
        }
    }

}
