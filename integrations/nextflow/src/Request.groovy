package allot

import groovy.transform.CompileStatic
import nextflow.executor.res.AcceleratorResource
import nextflow.processor.TaskConfig
import nextflow.util.Duration
import nextflow.util.MemoryUnit

/** What the pipeline asks for an attempt. It translates between directives and allot's resources. */
@CompileStatic
class Request {

    static final List<String> DIRECTIVES = ['cpus', 'memory', 'time', 'disk', 'accelerator']

    final Map json
    private final boolean hasCpus
    private final Map disk
    private final AcceleratorResource accelerator

    Request(TaskConfig own, Map capacity) {
        hasCpus = own.hasCpus()
        disk = own.get('disk') instanceof Map ? (Map) own.get('disk') : [:]
        accelerator = own.getAccelerator()
        Map limits = [
            cpus: own.getResourceLimit('cpus') as Integer,
            memory: bytes(own.getResourceLimit('memory') as MemoryUnit),
            time: (own.getResourceLimit('time') as Duration)?.toMillis() ?: null,
            disk: bytes(own.getResourceLimit('disk') as MemoryUnit),
        ]
        json = [resources: resourcesIn(own), queue: queueIn(own), limits: limits, capacity: capacity]
    }

    /** The amounts that a config gives, after its `resourceLimits`. */
    static Map resourcesIn(TaskConfig config) {
        AcceleratorResource gpu = config.getAccelerator()
        return [
            cpus: config.getCpus() ?: 1,
            memory: bytes(config.getMemory()),
            time: config.getTime()?.toMillis() ?: null,
            disk: bytes(config.getDisk()),
            accelerator: gpu == null ? null : [count: gpu.request, type: gpu.type],
        ]
    }

    static String queueIn(TaskConfig config) {
        return config.get('queue')?.toString() ?: null
    }

    /** The directives for a size. They keep the keys that allot does not model, such as a disk's type. */
    Map<String, Object> directivesFor(Map size) {
        Map amounts = (Map) size.resources
        Map<String, Object> directives = [:]
        directives.cpus = hasCpus || amounts.cpus != 1 ? amounts.cpus : null
        directives.memory = amounts.memory ? new MemoryUnit(amounts.memory as long) : null
        directives.time = amounts.time ? new Duration(amounts.time as long) : null
        directives.disk = amounts.disk ? disk + [request: new MemoryUnit(amounts.disk as long)] : null
        directives.accelerator = acceleratorFor((Map) amounts.accelerator)
        // Otherwise the pipeline's own directive stands, and one that reads `task.memory` sees the new size.
        if (size.queue) {
            directives.queue = size.queue
        }
        return directives
    }

    /** With its unit, since allot takes a small bare number for a mistake. */
    private static String bytes(MemoryUnit size) {
        return size?.toBytes() ? "${size.toBytes()} B" : null
    }

    private Map acceleratorFor(Map gpu) {
        if (gpu == null || (!gpu.count && accelerator?.request != 0)) {
            return null
        }
        int count = gpu.count as int
        // `accelerator 2` is a request and a limit, which then move together.
        Integer ownLimit = accelerator == null || accelerator.limit == accelerator.request ? (Integer) count : accelerator.limit
        Integer limit = gpu.limit as Integer ?: ownLimit
        return [
            request: count,
            limit: limit == null ? null : Math.max(limit, count),
            type: gpu.type ?: accelerator?.type,
            runtime: accelerator?.runtime,
        ]
    }

}
