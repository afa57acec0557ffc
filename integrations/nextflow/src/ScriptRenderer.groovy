package allot

import groovy.transform.CompileStatic
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskContext

/**
 * Renders a process's script. A script may refuse a small size, as with `if (task.cpus < 2) error`,
 * and Nextflow never retries that. So it is reported here as a failed attempt, and rendered again.
 */
@CompileStatic
class ScriptRenderer extends Closure<Object> {

    private final Closure<?> script

    ScriptRenderer(Closure<?> script) {
        super(script.owner, script.thisObject)
        this.script = script
    }

    Object doCall() {
        TaskContext context = (TaskContext) getDelegate()
        SizedConfig config = context.get('task') instanceof SizedConfig ? (SizedConfig) context.get('task') : null
        Map<String, Object> inputs = new HashMap<>(context.getHolder())
        Closure<?> own = (Closure<?>) script.clone()
        own.delegate = context
        own.resolveStrategy = DELEGATE_ONLY
        try {
            return own.call()
        } catch (Exception | AssertionError error) {
            if (!config?.isSizedBelowRequest()) {
                throw error
            }
            Map outcome = [cause: 'error', message: Outcomes.messagesOf(error).join('\n')]
            config.currentAttempt().end(outcome, ErrorStrategy.TERMINATE)
            context.getHolder().clear()
            context.getHolder().putAll(inputs)
            config.advance()
            return doCall()
        }
    }

}
