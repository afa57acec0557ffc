package allot

import groovy.transform.CompileStatic
import nextflow.processor.TaskRun

import java.nio.file.Path
import java.nio.file.Paths
import java.util.regex.Pattern

/** A digest of what a process runs, which is the same for all samples: its script, arguments and software. */
@CompileStatic
class Variant {

    private static final List<String> SOFTWARE = ['container', 'conda', 'spack', 'module']
    /** Variables that differ from one run to the next, and say nothing of the work. */
    private static final Pattern OF_THE_RUN = ~/(workflow|nextflow|secrets)\..*|\w+Dir|params\.(input|outdir)/
    private static final int DEEPEST = 8

    static String of(TaskRun task, Map<String, Object> inputs) {
        PipelineConfig config = ((SizedConfig) task.config).pipelineConfig([index: 1, workDir: null, hash: null, name: null] as Map<String, Object>)
        // `ext.args` often names the sample, so it is evaluated for a sample that is always the same.
        config.taskContext().getHolder().replaceAll { String name, Object value -> name == 'task' ? value : standInFor(value, 0) }
        List<Object> parts = [
            task.source,
            task.processor.session.getBinEntries().findAll { String name, Path file -> isNamedIn(task.source, name) }.sort().values()*.bytes*.md5(),
            settingsIn(task.getGlobalVars(task.processor.ownerScript.binding).findAll { String name, Object value -> !(name ==~ OF_THE_RUN) }),
            settingsIn(inputs.subMap(Internals.constantInputsOf(task.processor))),
            new TreeMap<String, Object>(config.extValues()),
            SOFTWARE.collect { String directive -> config.textOf(directive) },
        ] as List<Object>
        return parts.toString().sha256().take(12)
    }

    private static boolean isNamedIn(String source, String program) {
        return source?.find(/(?<![\w.-])${Pattern.quote(program)}(?![\w.-])/)
    }

    private static Map<String, Object> settingsIn(Map<String, Object> values) {
        return values.findAll { String name, Object value -> isSetting(value) }.sort()
    }

    /** Other objects may have a text that differs in each run. */
    private static boolean isSetting(Object value) {
        Collection parts = value instanceof Map ? ((Map) value).values() : value instanceof Collection ? (Collection) value : [value]
        return parts.every { Object part -> part instanceof CharSequence || part instanceof Number || part instanceof Boolean }
    }

    private static Object standInFor(Object value, int depth) {
        if (value instanceof Map && depth < DEEPEST) {
            return ((Map) value).collectEntries { Map.Entry one -> [one.key, standInFor(one.value, depth + 1)] }
        }
        if (value instanceof Collection && depth < DEEPEST) {
            return value ? [standInFor(((Collection) value).iterator().next(), depth + 1)] : []
        }
        switch (value) {
            case Boolean: return false
            case Number: return 1
            case Path: return Paths.get('sample')
            default: return 'sample'
        }
    }

}
