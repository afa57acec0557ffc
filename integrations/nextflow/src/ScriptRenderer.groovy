package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskContext
import nextflow.processor.TaskProcessor

/** Takes the place of a process's `script` block, which Nextflow calls once for each attempt. */
@CompileStatic
class ScriptRenderer extends Closure<Object> {

    private final TaskProcessor processor
    private final Closure<?> block

    ScriptRenderer(TaskProcessor processor, Closure<?> block) {
        super(block.owner, block.thisObject)
        this.processor = processor
        this.block = block
    }

    Object doCall() {
        TaskContext context = (TaskContext) getDelegate()
        Object config = context.get('task')
        return config instanceof SizedConfig ? ((SizedConfig) config).render(processor, block) : TaskScript.run(block, context)
    }

}
