package allot

import groovy.transform.CompileStatic
import nextflow.processor.LazyMap
import nextflow.processor.TaskConfig
import nextflow.processor.TaskContext

/** A task's config without allot. It has a context and an `ext` of its own, so that `task` means it there. */
@CompileStatic
class PipelineConfig extends TaskConfig {

    private final Set<String> allotReads = [] as Set<String>

    PipelineConfig(Map<String, Object> entries, TaskContext context) {
        super(entries)
        setContext(context.clone())
    }

    TaskContext taskContext() {
        return (TaskContext) getBinding()
    }

    /** A directive's value as text. It is empty if that cannot be had yet, as when it reads the task's folder. */
    String textOf(String directive) {
        try {
            Object value = getValue(directive)
            return value instanceof Collection ? ((Collection) value).join(' ') : value?.toString() ?: ''
        } catch (RuntimeException ignored) {
            return ''
        }
    }

    /** Each entry of `ext` that can be evaluated. */
    Map<String, Object> extValues() {
        LazyMap ext = (LazyMap) get('ext')
        Map<String, Object> values = [:]
        for (String key : ext.keySet()) {
            try {
                values[key] = ext.getValue(key)
            } catch (Exception | AssertionError ignored) {
                continue
            }
        }
        return values
    }

    /** The fields of a size from which a directive is computed. */
    List<String> sourcesOf(String directive) {
        setContext(getBinding())
        allotReads.clear()
        textOf(directive)
        return Request.FIELDS.intersect(allotReads)
    }

    @Override
    Object getValue(Object key) {
        allotReads.add(key.toString())
        return super.getValue(key)
    }

}
