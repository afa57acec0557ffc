package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskRun
import nextflow.trace.TraceRecord

/** How an attempt ended, in allot's words. allot tells the cause from these. */
@CompileStatic
class Outcomes {

    private static final int LINES_IN_MESSAGE = 20
    private static final int LONGEST_MESSAGE = 4000
    private static final int LINES_SEARCHED = 2000
    private static final int LONGEST_OUTPUT = 300_000

    static Map ofAny(TaskRun task, TraceRecord trace) {
        Map<String, Object> fields = trace?.store ?: [:]
        Closure<Number> measured = { String name -> fields[name] instanceof Number && (Number) fields[name] > 0 ? (Number) fields[name] : null }
        Number realtime = measured('realtime')
        Number percent = measured('%cpu')
        return [
            exitCode: task.exitStatus == Integer.MAX_VALUE ? null : task.exitStatus,
            start: measured('start'),
            complete: measured('complete'),
            nativeId: fields.native_id?.toString(),
            hostname: fields.hostname?.toString(),
            workdir: task.workDirStr,
            usage: [
                realtime: realtime,
                cpuTime: realtime && percent ? Math.round(realtime.doubleValue() * percent.doubleValue() / 100) : null,
                peakRss: measured('peak_rss'),
                peakVmem: measured('peak_vmem'),
                rchar: measured('rchar'),
                wchar: measured('wchar'),
                readBytes: measured('read_bytes'),
                writeBytes: measured('write_bytes'),
            ],
        ]
    }

    static Map ofFailure(Attempt attempt, Throwable error) {
        TaskRun task = attempt.handler.task
        Map outcome = ofAny(task, attempt.handler.safeTraceRecord())
        if (error instanceof Proof.Disproof) {
            return outcome + ((Proof.Disproof) error).sign
        }
        List<String> stderr = task.dumpStderr(LINES_SEARCHED)
        // Nextflow's own error only repeats the exit status, unless the executor gave it a cause.
        boolean addsNothing = outcome.exitCode && error?.cause == null
        List<String> said = stderr.takeRight(LINES_IN_MESSAGE) + (addsNothing ? [] as List<String> : messagesOf(error))
        outcome.message = endOf(said, LONGEST_MESSAGE) ?: null
        outcome.output = outputOf(attempt, stderr)
        // Kubernetes kills the wrapper too, which then writes no exit status.
        if (Internals.podReasonOf(attempt.handler) == 'OOMKilled') {
            outcome.cause = 'out-of-memory'
        }
        return outcome
    }

    /** The end of each of its logs. */
    static String outputOf(Attempt attempt, List<String> stderr) {
        TaskRun task = attempt.handler.task
        List<String> notices = attempt.schedulerLog?.exists() ? attempt.schedulerLog.tail(LINES_SEARCHED).readLines() : [] as List<String>
        List<List<String>> outputs = [task.dumpStdout(LINES_SEARCHED), stderr, task.dumpLogFile(LINES_SEARCHED), notices]
        return outputs.collect { List<String> lines -> endOf(lines, LONGEST_OUTPUT) }.join('\n')
    }

    private static List<String> messagesOf(Throwable error) {
        return error == null ? [] as List<String> : [error.message ?: error.toString()] + messagesOf(error.cause)
    }

    /** Whole lines only, since one that was cut may hold part of a secret, which masking would not know. */
    private static String endOf(List<String> lines, int most) {
        String text = lines.join('\n')
        return text.length() <= most ? text : text.takeRight(most).replaceFirst(/.*\n?/, '')
    }

}
