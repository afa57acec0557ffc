package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskArrayRun
import nextflow.processor.TaskHandler
import nextflow.processor.TaskProcessor

/**
 * The tasks for which an executor has no room yet, in a line for each process. It counts as Nextflow's monitor
 * does, which still has the last word, so a wrong count can only size a task early. It is for one thread.
 */
@CompileStatic
class Backlog {

    private final int queueSize
    /** Null for any executor but the local one. */
    private final Map machine
    private final Map<TaskProcessor, Line> lines = [:]
    private final Map<TaskHandler, Share> occupants = new IdentityHashMap<>()
    private final Share taken = new Share()
    private long arrivals
    private long ends

    Backlog(int queueSize, Map machine) {
        this.queueSize = queueSize ?: Integer.MAX_VALUE
        this.machine = machine
    }

    static List<TaskHandler> membersOf(TaskHandler handler) {
        return handler.task instanceof TaskArrayRun ? ((TaskArrayRun) handler.task).children : [handler]
    }

    /** A task, or a job array. */
    void add(TaskHandler handler) {
        lineOf(handler).held.add(new Held(handler: handler, arrival: arrivals++))
    }

    /** Gives the oldest task that can start, now sized, or else null. A process that allot keeps waiting comes last. */
    TaskHandler takeNext() {
        if (occupants.size() >= queueSize || (machine && taken.cpus >= (machine.cpus as long))) {
            return null
        }
        List<Line> open = lines.values().findAll { Line line -> line.held && line.occupying < line.maxForks }.toList()
        open.sort { Line a, Line b -> (!b.aside <=> !a.aside) ?: a.held.peek().arrival <=> b.held.peek().arrival }
        for (Line line : open) {
            Held head = line.held.peek()
            if (isReady(head.handler)) {
                size(head)
                if (fits(head.handler)) {
                    return line.held.remove().handler
                }
            }
        }
        return null
    }

    /** Counts a task against the executor's limits, unless it is counted. */
    void occupy(TaskHandler handler) {
        if (!occupants.containsKey(handler)) {
            Share share = Share.of(handler)
            occupants[handler] = share
            taken.add(share, 1)
            lineOf(handler).occupying++
            lineOf(handler).aside.remove(handler)
        }
    }

    /** For a task that waits for a plugin, a meter or a delay. */
    void standAside(TaskHandler handler) {
        uncount(handler)
        lineOf(handler).aside.add(handler)
    }

    void vacate(TaskHandler handler) {
        uncount(handler)
        ends++
    }

    /** If its container cannot be built, it is for Nextflow's monitor to say so. */
    private static boolean isReady(TaskHandler handler) {
        try {
            return membersOf(handler).every { TaskHandler member -> member.isReady() }
        } catch (Exception ignored) {
            return true
        }
    }

    /** One that has not fitted is sized again once another has ended, from which the policy may have learnt. */
    private void size(Held held) {
        if (held.sizedAfter != ends) {
            held.sizedAfter = ends
            membersOf(held.handler).each { TaskHandler member -> SizedConfig.of(member).sizeAttempt() }
        }
    }

    /** One that exceeds the whole machine goes on, for Nextflow to refuse. */
    private boolean fits(TaskHandler handler) {
        if (machine == null) {
            return true
        }
        Share share = Share.of(handler)
        long cpus = machine.cpus as long
        long memory = machine.memory as long
        return share.cpus > cpus || share.memory > memory || (taken.cpus + share.cpus <= cpus && taken.memory + share.memory <= memory)
    }

    private void uncount(TaskHandler handler) {
        Share share = occupants.remove(handler)
        if (share != null) {
            taken.add(share, -1)
            lineOf(handler).occupying--
        }
    }

    private Line lineOf(TaskHandler handler) {
        return lines.computeIfAbsent(handler.task.processor) { TaskProcessor one -> new Line(maxForks: one.getMaxForks() ?: Integer.MAX_VALUE) }
    }

    private static class Line {

        final Queue<Held> held = new ArrayDeque<>()
        final Set<TaskHandler> aside = [] as Set<TaskHandler>
        int maxForks
        int occupying

    }

    private static class Held {

        TaskHandler handler
        long arrival
        /** How many attempts had ended when it was last sized. */
        long sizedAfter = -1

    }

    private static class Share {

        long cpus
        long memory

        static Share of(TaskHandler handler) {
            return new Share(cpus: handler.task.config.getCpus(), memory: handler.task.config.getMemory()?.toBytes() ?: 0L)
        }

        void add(Share other, int times) {
            cpus += times * other.cpus
            memory += times * other.memory
        }

    }

}
