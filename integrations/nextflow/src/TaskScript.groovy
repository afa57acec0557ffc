package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskConfig
import nextflow.processor.TaskContext
import nextflow.processor.TaskProcessor

/**
 * One attempt's script. It is rendered first as it is without allot, which shows what it reads and
 * sets. Only if it reads a size that allot changes is it rendered again, on a copy of the task.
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

    /** Runs it on the task itself, whose `config` must answer with the pipeline's request meanwhile. */
    void renderOwn(TaskConfig config) {
        String before = describeInputs()
        own = render(config, context)
        changedInputs = describeInputs() != before
        for (Map.Entry<String, Object> entry : config.entrySet()) {
            if (entry.value !== entries[entry.key]) {
                assigned.add(entry.key)
            }
        }
    }

    /** It alters an input or `ext` in place, so to run it again would give another script. */
    boolean changesInputs() {
        return changedInputs
    }

    /** The script with these directives in place of the pipeline's. It throws what the script throws. */
    Rendering at(Map<String, Object> directives) {
        if (changedInputs || reads.disjoint(directives.keySet())) {
            return own
        }
        if (!renderings.containsKey(directives)) {
            PipelineConfig config = new PipelineConfig(entries + directives, context)
            setVariables(config, config.taskContext(), variables)
            renderings[directives] = render(config, config.taskContext())
        }
        return renderings[directives]
    }

    /** What the block gives with these directives. The task is left with the variables that it then sets. */
    Object resultAt(Map<String, Object> directives, TaskConfig config) {
        Rendering chosen = at(directives)
        renderings.clear()
        if (chosen !== own) {
            setVariables(config, context, chosen.context.getHolder())
        }
        return chosen.result
    }

    static void setVariables(TaskConfig config, TaskContext context, Map<String, Object> variables) {
        context.getHolder().clear()
        context.getHolder().putAll(variables)
        config.setContext(context)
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
