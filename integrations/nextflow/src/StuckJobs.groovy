package allot

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.exception.ProcessException
import nextflow.processor.TaskHandler
import nextflow.processor.TaskMonitor

import java.util.concurrent.ConcurrentHashMap
import java.util.function.BiConsumer
import java.util.regex.Pattern

/** Withdraws a job that Slurm accepted at a policy's size and can never start. Nextflow would wait for ever. */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class StuckJobs extends TimerTask {

    private static final long PERIOD = 20_000
    /** A job's id and reason. With several partitions, the reason may be that of only one. */
    private static final Pattern HOPELESS =
        ~/^(\S+) [^\s,]+ (PartitionTimeLimit|BadConstraints|MaxMemPerLimit|QOSMin\w*|(?:QOS|Assoc)Max\w+Per(?:Job|Node)\w*)$/

    private final TaskMonitor monitor
    private final BiConsumer<TaskHandler, Throwable> onWithdrawn
    private final Set<TaskHandler> unstarted = ConcurrentHashMap.newKeySet()
    private Timer timer

    StuckJobs(TaskMonitor monitor, BiConsumer<TaskHandler, Throwable> onWithdrawn) {
        this.monitor = monitor
        this.onWithdrawn = onWithdrawn
    }

    void watch(TaskHandler handler) {
        if (SizedConfig.of(handler).sizedTask().process.scheduler != 'slurm') {
            return
        }
        unstarted.add(handler)
        if (timer == null) {
            timer = new Timer('allot stuck jobs', true)
            timer.schedule(this, PERIOD, PERIOD)
        }
    }

    @Override
    void run() {
        try {
            unstarted.removeIf { TaskHandler one -> one.isRunning() || SizedConfig.of(one).currentAttempt().hasEnded() }
            Map<String, TaskHandler> byId = unstarted.findAll { TaskHandler one -> one.isSubmitted() }
                .collectEntries { TaskHandler one -> [one.getTraceRecord().store.native_id.toString(), one] }
            for (String line : byId ? pendingJobs() : [] as List<String>) {
                line.find(HOPELESS) { List<String> found -> withdraw(byId[found[1]], "Slurm would never start job ${found[1]}: ${found[2]}.") }
            }
        } catch (Exception error) {
            log.debug 'allot cannot tell why jobs wait', error
        }
    }

    private static List<String> pendingJobs() {
        List<String> command = ['squeue', '--noheader', '--array', '--states=PD', '--format=%i %P %r', '--user=' + System.getProperty('user.name')]
        return new ProcessBuilder(command).redirectErrorStream(true).start().inputStream.readLines()
    }

    private void withdraw(TaskHandler handler, CharSequence why) {
        if (handler != null && monitor.evict(handler)) {
            handler.decProcessForks()
            handler.kill()
            onWithdrawn.accept(handler, new ProcessException(why.toString()))
        }
    }

}
