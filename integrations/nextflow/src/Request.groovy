package allot

import groovy.transform.CompileStatic
import nextflow.executor.res.AcceleratorResource
import nextflow.processor.TaskConfig
import nextflow.util.Duration
import nextflow.util.MemoryUnit

/** What the pipeline asks for an attempt. It translates between directives and allot's resources. */
@CompileStatic
class Request {

    static final List<String> RESOURCES = ['cpus', 'memory', 'time', 'disk', 'accelerator']
    static final List<String> FIELDS = RESOURCES + ['queue']

    final Map<String, Object> amounts
    private final Map<String, Object> fixedPart
    private final Map<String, Map<String, String>> bounds = [notLowered: [:], notChanged: [:]] as Map<String, Map<String, String>>
    private final Map disk
    private final AcceleratorResource accelerator
    private boolean reducible = true

    Request(PipelineConfig own, SizedProcess process) {
        amounts = amountsIn(own)
        disk = own.get('disk') instanceof Map ? (Map) own.get('disk') : [:]
        accelerator = own.getAccelerator()
        Map<String, Object> limits = [:]
        limits.cpus = own.getResourceLimit('cpus') as Integer
        limits.memory = (own.getResourceLimit('memory') as MemoryUnit)?.toBytes()
        limits.time = (own.getResourceLimit('time') as Duration)?.toMillis() ?: null
        limits.disk = (own.getResourceLimit('disk') as MemoryUnit)?.toBytes()
        fixedPart = [resources: withUnits(amounts), queue: queueIn(own), limits: withUnits(limits), capacity: process.capacity] as Map<String, Object>
        if (process.scheduler) {
            fixedPart.scheduler = [name: process.scheduler, flags: own.textOf('clusterOptions'), follows: own.sourcesOf('clusterOptions')]
        }
    }

    /** The amounts that a config gives, after its `resourceLimits`, in bytes and milliseconds. */
    static Map<String, Object> amountsIn(TaskConfig config) {
        AcceleratorResource gpu = config.getAccelerator()
        Map<String, Object> amounts = [:]
        amounts.cpus = config.getCpus() ?: 1
        amounts.memory = config.getMemory()?.toBytes() ?: null
        amounts.time = config.getTime()?.toMillis() ?: null
        amounts.disk = config.getDisk()?.toBytes() ?: null
        amounts.accelerator = gpu == null ? null : [count: gpu.request, type: gpu.type].findAll { Map.Entry entry -> entry.value != null }
        return amounts
    }

    static Map resourcesIn(TaskConfig config) {
        return withUnits(amountsIn(config))
    }

    static String queueIn(TaskConfig config) {
        return config.get('queue')?.toString() ?: null
    }

    /** One of `amounts` as a number. A task that states no memory or no time may use any. */
    static double numberIn(Map<String, Object> amounts, String field) {
        Object amount = amounts[field] instanceof Map ? ((Map) amounts[field]).count : amounts[field]
        if (amount == null) {
            return field in ['memory', 'time'] ? Double.POSITIVE_INFINITY : 0d
        }
        return ((Number) amount).doubleValue()
    }

    Map toJson() {
        Map<String, Object> json = new HashMap<>(fixedPart)
        json.putAll(bounds)
        json.reducible = reducible
        return json
    }

    /** Each of these three bounds the policy, and tells whether that is news. */
    boolean forbidLowering(Collection<String> fields, String why) {
        return bound(bounds.notLowered, fields, why)
    }

    boolean forbidChanging(Collection<String> fields, String why) {
        return bound(bounds.notChanged, fields, why)
    }

    boolean forbidReducing(String why) {
        boolean isNews = reducible
        reducible = false
        forbidLowering(RESOURCES, why)
        return isNews
    }

    /** The directive for an amount. It keeps the keys that allot does not model, such as a disk's type. */
    Object directiveFor(String field, Object amount) {
        if (field == 'accelerator') {
            return acceleratorFor((Map) amount)
        }
        if (amount == null || field == 'cpus') {
            return amount
        }
        if (field == 'time') {
            return new Duration(amount as long)
        }
        MemoryUnit size = new MemoryUnit(amount as long)
        return field == 'disk' ? disk + [request: size] : size
    }

    private static boolean bound(Map<String, String> reasons, Collection<String> fields, String why) {
        Collection<String> added = fields - reasons.keySet()
        added.each { String field -> reasons[field] = why }
        return added
    }

    /** allot takes a small bare number for a mistake. */
    private static Map withUnits(Map<String, Object> amounts) {
        Map<String, Object> written = new HashMap<>(amounts)
        ['memory', 'disk'].each { String field -> written[field] = amounts[field] ? "${amounts[field]} B".toString() : null }
        return written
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
