package allot

import groovy.transform.CompileStatic
import nextflow.processor.LocalPollingMonitor

/**
 * The local executor counts its free cpus and memory from two threads with no lock, and so can lose a
 * task's share for good. A task that a policy has raised to the whole machine would then wait for ever.
 */
@CompileStatic
class LocalRoom extends TimerTask {

    private static final long PERIOD = 1000

    private final LocalPollingMonitor monitor
    private Map lastIdle

    private LocalRoom(LocalPollingMonitor monitor) {
        this.monitor = monitor
    }

    static void watch(LocalPollingMonitor monitor) {
        new Timer('allot local room', true).schedule(new LocalRoom(monitor), PERIOD, PERIOD)
    }

    /** With nothing running, all is free. It looks twice, since a task leaves the queue just before its share returns. */
    @Override
    void run() {
        Map idle = Internals.freeIfIdle(monitor)
        if (idle != null && idle == lastIdle && idle != Internals.capacityOf(monitor)) {
            Internals.freeAll(monitor)
        }
        lastIdle = idle
    }

}
