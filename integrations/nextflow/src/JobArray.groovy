package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskConfig
import nextflow.processor.TaskRun

/** Nextflow evaluates an array's directives anew, with no inputs. Here they come from its members. */
@CompileStatic
class JobArray {

    /** Members of one kind differ only in amounts. */
    static List<Object> kindOf(SizedConfig member) {
        Map<String, Object> directives = member.currentAttempt().directives
        return [directives.queue, member.getAccelerator()?.type, directives.memory == null, directives.time == null] as List<Object>
    }

    /** No member may get less than its script was told. */
    static void giveLargest(TaskRun run, List<SizedConfig> members) {
        TaskConfig array = run.config
        Map<String, Closure<Number>> amounts = [
            cpus: { TaskConfig member -> member.getCpus() },
            memory: { TaskConfig member -> member.getMemory()?.toBytes() },
            time: { TaskConfig member -> member.getTime()?.toMillis() },
            disk: { TaskConfig member -> member.getDisk()?.toBytes() },
            accelerator: { TaskConfig member -> member.getAccelerator()?.request },
        ] as Map<String, Closure<Number>>
        amounts.each { String directive, Closure<Number> amount ->
            array.put(directive, members.max { SizedConfig member -> amount(member) ?: 0 }.get(directive))
        }
        Object queue = members.first().currentAttempt().directives.queue
        if (queue) {
            array.put('queue', queue)
        }
        // Nextflow remembers a directive that it has read, and a queue may depend on the amounts.
        array.setContext(run.context)
    }

}
