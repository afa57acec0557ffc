package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskConfig
import nextflow.processor.TaskContext
import nextflow.processor.TaskProcessor

/**
 * One attempt's script. It is rendered first as it is without allot, which shows what it reads and
 * sets. Only if it reads a size that allot changes is it rendered again, later and on a copy of the task.
 */
@CompileStatic
class TaskScript {

    /** The task's directives and variables, as they were before the script ran. */
    final Map<String, Object> entries
    final Map<String, Object> variables
    /** The properties of `task` that it reads, itself or through another directive. */
    final Set<String> reads = [] as Set<String>
    /** The directives that it sets. */
    final Set<String> assigned = [] as Set<String>
    private final TaskProcessor processor
    private final Closure<?> block
    private final TaskContext context
    private final Map<Map<String, Object>, Rendering> renderings = [:]
    private Rendering own
    private boolean changedInputs

    TaskScript(TaskProcessor processor, Closure<?> block, TaskConfig config, TaskContext context) {
        this.processor = processor
        this.block = block
        this.context = context
        // Nextflow makes an `ext` when it is first read.
        config.get('ext')
        entries = new HashMap<>(config)
        variables = new LinkedHashMap<>(context.getHolder())
    }

    static Object run(Closure<?> block, TaskContext context) {
        Closure<?> copy = (Closure<?>) block.clone()
        copy.delegate = context
        copy.resolveStrategy = Closure.DELEGATE_ONLY
        return copy.call()
    }

    /** Runs it on the task itself, which must not be sized yet, and gives what the block gives. */
    Object renderOwn(TaskConfig config) {
        String before = describeInputs()
        own = render(config, context)
        changedInputs = describeInputs() != before
        for (Map.Entry<String, Object> entry : config.entrySet()) {
            if (entry.value !== entries[entry.key]) {
                assigned.add(entry.key)
            }
        }
        return own.result
    }

    /** It alters an input or `ext` in place, so to run it again would give another script. */
    boolean changesInputs() {
        return changedInputs
    }

    boolean dependsOn(Map<String, Object> directives) {
        return !changedInputs && !reads.disjoint(directives.keySet())
    }

    /** Whether it is no longer what it was even at the same size, as when another process has since altered a shared `meta`. */
    boolean hasDrifted() {
        renderings.clear()
        try {
            return renderCopy([:]).text != own.text
        } catch (Exception | AssertionError ignored) {
            return true
        }
    }

    /** The script with these directives in place of the pipeline's. It throws what the script throws. */
    Rendering at(Map<String, Object> directives) {
        if (!dependsOn(directives)) {
            return own
        }
        if (!renderings.containsKey(directives)) {
            renderings[directives] = renderCopy(directives)
        }
        return renderings[directives]
    }

    /** Leaves the task with the variables that it sets with these directives, and gives its text; null if it reads none of them. */
    String changeTo(Map<String, Object> directives, TaskConfig config) {
        Rendering chosen = at(directives)
        renderings.clear()
        if (chosen === own) {
            return null
        }
        setVariables(config, context, chosen.context.getHolder())
        return chosen.text
    }

    static void setVariables(TaskConfig config, TaskContext context, Map<String, Object> variables) {
        context.getHolder().clear()
        context.getHolder().putAll(variables)
        config.setContext(context)
    }

    private Rendering renderCopy(Map<String, Object> directives) {
        PipelineConfig config = new PipelineConfig(entries + directives, context)
        setVariables(config, config.taskContext(), variables)
        return render(config, config.taskContext())
    }

    private Rendering render(TaskConfig config, TaskContext within) {
        Object result = run(block, within)
        return new Rendering(result: result, text: Internals.textOf(result, processor, config, within), context: within)
    }

    private String describeInputs() {
        List<Object> inputs = variables.findResults { String name, Object value -> name == 'task' ? null : value } as List<Object>
        // A copy of `ext` has its closures as they are, where its own text would call them.
        return [inputs, new HashMap<String, Object>((Map<String, Object>) entries.ext)].toString()
    }

    static class Rendering {

        /** What the block gave, which is a path for a template. */
        Object result
        String text
        TaskContext context

    }

}
