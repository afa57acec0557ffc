package allot

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.Session
import nextflow.executor.Executor
import nextflow.processor.TaskRun

/** Chooses who measures a run's tasks: the `Sampler` wherever it can, and else Nextflow, for the rest of the run. */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class Metrics {

    /** In milliseconds. If a task that succeeds after so long has no peak, its node lacks what the sampler needs. */
    private static final long SURELY_SAMPLED = 60_000

    private final Session session
    private final boolean isWanted = System.getenv('ALLOT_METRICS') != 'false'
    private boolean lacksPs

    Metrics(Session session) {
        this.session = session
    }

    /** Call it before the task's wrapper is written. It tells whether that is to have the sampler. */
    synchronized boolean prepare(TaskRun task, SizedProcess process) {
        Executor executor = task.processor.executor
        // A container's processes need not descend from the wrapper, and a cloud sends back only the files that Nextflow names.
        if (task.isContainerEnabled() || executor.isContainerNative() || executor.isFusionEnabled() || process.isRemote) {
            useNextflows()
            return false
        }
        return isWanted && !session.statsEnabled
    }

    void noteSuccess(Map usage) {
        if (!usage.peakRss && ((usage.realtime ?: 0) as long) > SURELY_SAMPLED) {
            useNextflows()
        }
    }

    /** Nextflow's metrics fail a task that has no `ps`. */
    synchronized void noteLackOfPs(String process) {
        if (session.statsEnabled) {
            log.warn "allot: ${process} has no ps, so containers are not measured in the rest of this run, and teach nothing. Add procps to it."
            Internals.setMetrics(session, false)
        }
        lacksPs = true
    }

    private synchronized void useNextflows() {
        if (isWanted && !lacksPs) {
            Internals.setMetrics(session, true)
        }
    }

}
