package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskArrayRun
import nextflow.processor.TaskConfig
import nextflow.processor.TaskRun

/** Nextflow evaluates an array's directives anew, with no inputs. Here they come from its members. */
@CompileStatic
class JobArray {

    /** Members of one kind differ only in amounts. */
    static List<Object> kindOf(SizedConfig member) {
        Attempt attempt = member.currentAttempt()
        return [attempt.directives.queue, attempt.flags, member.getAccelerator()?.type, member.getMemory() == null, member.getTime() == null]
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

    /** Adds the members' flags. Nextflow sends what Slurm says of a member, such as why it was killed, to /dev/null. */
    static void addFlags(TaskArrayRun run, List<SizedConfig> members) {
        if (members.first().sizedTask().process.scheduler != 'slurm') {
            return
        }
        members.eachWithIndex { SizedConfig member, int index -> member.currentAttempt().schedulerLog = run.workDir.resolve("slurm-${index}.log") }
        String log = "--output=${run.workDir}/slurm-%a.log"
        run.config.put('clusterOptions', ClusterOptions.around(run.config.getClusterOptions(), [log], members.first().currentAttempt().flags))
    }

}
