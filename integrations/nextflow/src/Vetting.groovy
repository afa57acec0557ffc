package allot

import groovy.transform.CompileStatic
import nextflow.script.ScriptType

/**
 * Settles an attempt's directives. Where a size would change what the task computes, the policy is
 * asked again with that field forbidden. A cap may still hold, and then has the last word.
 */
@CompileStatic
class Vetting {

    /** They are in the task's hash, or choose its software. */
    private static final List<String> SOFTWARE = ['container', 'conda', 'spack', 'module', 'arch']

    private final SizedConfig config
    private final SizedProcess process
    /** Null for an `exec` block and for a stub. */
    private final TaskScript script
    private final Attempt attempt
    private final PipelineConfig own
    private final Map<String, Object> ownAmounts

    Vetting(SizedConfig config, TaskScript script, Attempt attempt) {
        this.config = config
        this.script = script
        this.attempt = attempt
        process = config.sizedTask().process
        own = config.pipelineConfig()
        ownAmounts = Request.amountsIn(own)
    }

    Map<String, Object> settle() {
        Request request = script?.assigned ? new Request(own, process) : attempt.request
        if (boundAtAnySize(request)) {
            attempt.resize(request)
        }
        while (true) {
            Map<String, Object> directives = attempt.directivesBeside(ownAmounts)
            if (!boundFor(directives, attempt.request)) {
                return directives
            }
            attempt.resize(attempt.request)
        }
    }

    private boolean boundAtAnySize(Request request) {
        List<Boolean> news = []
        String whyFixed = whyFixed()
        if (whyFixed) {
            news << request.forbidChanging(Request.FIELDS, whyFixed) << request.forbidReducing(whyFixed)
        }
        if (own.textOf('storeDir')) {
            news << request.forbidReducing('its outputs go to a storeDir before its success can be proven')
        }
        if (process.unwatchable) {
            news << request.forbidReducing('it runs where kills for lack of memory are not counted')
        }
        if (script?.assigned) {
            news << request.forbidChanging(Request.FIELDS.intersect(script.assigned), 'the script sets it')
            news << request.forbidChanging(Request.FIELDS.intersect(script.reads), 'the script reads it, and sets a directive')
        }
        return news.any()
    }

    private String whyFixed() {
        if (config.sizedTask().type == ScriptType.GROOVY) {
            return 'an exec block runs inside Nextflow'
        }
        return script?.changesInputs() ? 'its script changes an input in place, so it can be rendered only once' : null
    }

    /** Tries each field alone, and then all together. It tells whether it has forbidden anything new. */
    private boolean boundFor(Map<String, Object> directives, Request request) {
        Collection<String> read = directives.keySet().findAll { String field -> script?.dependsOn(directives.subMap([field])) }
        if (read && script.hasDrifted() && request.forbidChanging(read, 'its script differs each time that it is rendered')) {
            return true
        }
        boolean hasQueue = directives.containsKey('queue')
        List<Boolean> news = directives.collect { String field, Object value ->
            forbid(directives.subMap([field]), hasQueue, request)
        }
        return news.any() || (directives.size() > 1 && forbid(directives, hasQueue, request))
    }

    private boolean forbid(Map<String, Object> directives, boolean hasQueue, Request request) {
        PipelineConfig sized = config.pipelineConfig(directives)
        Map<String, Object> amounts
        try {
            amounts = Request.amountsIn(sized)
        } catch (RuntimeException ignored) {
            return request.forbidChanging(directives.keySet(), 'a directive cannot be computed from another amount')
        }
        Collection<String> lowered = directives.keySet().findAll { String field ->
            field != 'queue' && Request.numberIn(amounts, field) < Request.numberIn(ownAmounts, field)
        }
        String why = whyOtherResult(directives, sized) ?: (lowered && !hasQueue ? whyOtherPlace(sized) : null)
        if (!why && lowered && computesWith(directives.subMap(lowered))) {
            why = 'the script computes with it as it runs, and might reach 0'
        }
        if (!why && (Request.RESOURCES - lowered).any { String field -> directives.containsKey(field) } && differsOnRetry()) {
            why = 'with more it might skip a retry, in which the script does something else'
        }
        if (!why && ['cpus', 'memory'].any { String field -> isOverCapacity(amounts, field) && !isOverCapacity(ownAmounts, field) }) {
            why = 'what the pipeline computes from it would not fit this machine'
        }
        return why && [request.forbidLowering(lowered, why), request.forbidChanging(directives.keySet() - lowered, why)].any()
    }

    private boolean computesWith(Map<String, Object> directives) {
        ScriptText ownText = textAt([:], [])
        ScriptText text = textAt(directives, [])
        return text?.hasWordsOf(ownText) && text.computesWithChangeFrom(ownText)
    }

    /** Whether the pipeline may retry it, and would then run another script even at the same size. */
    private boolean differsOnRetry() {
        boolean mayRetry = own.getRawValue('errorStrategy') instanceof Closure || own.textOf('errorStrategy').equalsIgnoreCase('retry')
        if (!mayRetry || own.getAttempt() > ((own.textOf('maxRetries') ?: '1') as int)) {
            return false
        }
        Map<String, Object> retry = [attempt: own.getAttempt() + 1, exitStatus: 137, previousTrace: [exit: 137]] as Map<String, Object>
        Request.FIELDS.each { String field -> retry[field] = own.get(field) }
        ScriptText ownText = textAt([:], [])
        ScriptText text = textAt(retry, [])
        return text == null || !text.hasWordsOf(ownText) || text.changesFrom(ownText)
    }

    private boolean isOverCapacity(Map<String, Object> amounts, String field) {
        return process.capacity && amounts[field] && Request.numberIn(amounts, field) > (process.capacity[field] as double)
    }

    private String whyOtherPlace(PipelineConfig sized) {
        boolean hasSameFlags = new ScriptText(sized.textOf('clusterOptions')).hasWordsOf(new ScriptText(own.textOf('clusterOptions')))
        return hasSameFlags && sized.textOf('queue') == own.textOf('queue') ? null : 'with less, the pipeline would choose another queue'
    }

    private String whyOtherResult(Map<String, Object> directives, PipelineConfig sized) {
        String software = SOFTWARE.find { String directive -> sized.textOf(directive) != own.textOf(directive) }
        if (software) {
            return "the pipeline chooses its ${software} by it"
        }
        // To print the queue is no branch.
        boolean isMoved = own.textOf('queue') != sized.textOf('queue')
        List<String> queues = isMoved ? [own.textOf('queue'), sized.textOf('queue')].findAll() : [] as List<String>
        ScriptText ownText = textAt([:], queues)
        ScriptText text = textAt(directives, queues)
        if (text == null) {
            return 'the script refuses another amount'
        }
        boolean branches = !text.hasWordsOf(ownText) || text.testsChangeFrom(ownText)
        if (branches || (directives.size() == 1 && jumps(directives.keySet().first(), sized, text, ownText))) {
            return 'the script branches on it'
        }
        if (text.breaksAnAmountOf(ownText)) {
            return 'the script would compute 0 or a fraction from it'
        }
        boolean losesFiles = process.isRemote || own.textOf('scratch') !in ['', 'false']
        return attempt.reduced && text.hidesFailureBeside(ownText, losesFiles) ? 'the script would hide a failure for lack of it' : null
    }

    /**
     * A number that is passed on moves with the size. One that is chosen, as in `task.cpus > 4 ? 31 : 21`,
     * stays as it is both above the larger of the two sizes and below the smaller.
     */
    private boolean jumps(String field, PipelineConfig sized, ScriptText text, ScriptText ownText) {
        List<Integer> places = text.changesFrom(ownText)
        Object amount = Request.amountsIn(sized)[field]
        if (!places || amount !instanceof Number || ownAmounts[field] == null) {
            return false
        }
        long given = amount as long
        long asked = ownAmounts[field] as long
        List<Integer> still = places - movedAt(field, 2 * Math.max(given, asked), given < asked ? ownText : text)
        return still && still - movedAt(field, Math.max(1L, Math.min(given, asked) >> 1), given < asked ? text : ownText)
    }

    private List<Integer> movedAt(String field, long amount, ScriptText from) {
        Map<String, Object> probe = [:]
        probe[field] = attempt.request.directiveFor(field, amount)
        probe.resourceLimits = ((Map) own.get('resourceLimits'))?.findAll { Map.Entry limit -> limit.key != field }
        ScriptText text = textAt(probe, [])
        return text?.hasWordsOf(from) ? text.changesFrom(from) : [] as List<Integer>
    }

    /** All that the task would run, without the names of these queues. It is null if the script throws. */
    private ScriptText textAt(Map<String, Object> directives, List<String> queues) {
        try {
            PipelineConfig sized = config.pipelineConfig(directives)
            String text = [sized.textOf('beforeScript'), script?.at(directives)?.text, sized.textOf('afterScript')].join('\n')
            return new ScriptText(queues.inject(text) { String rest, String queue -> rest.replace(queue, 'null') })
        } catch (Exception | AssertionError ignored) {
            return null
        }
    }

}
