package allot

import groovy.json.JsonOutput
import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.processor.TaskPath

import java.nio.file.FileVisitOption
import java.nio.file.Files
import java.nio.file.Path
import java.util.stream.Stream

/** A task's inputs, as plugins see them. */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class TaskData {

    private static final int MOST_FILES_IN_A_FOLDER = 1000
    /** A value may hold itself. */
    private static final int DEEPEST = 8
    private static final int LONGEST_JSON = 1_000_000

    private final Map<String, Object> values = [:]
    /** Null for one that cannot be measured. */
    private final Map<String, Long> files = [:]

    TaskData(Map<String, Object> inputs) {
        for (Map.Entry<String, Object> input : inputs.entrySet()) {
            if (!isFiles(input.value)) {
                values[input.key] = input.value
            }
            measure(input.key, input.value, 0)
        }
    }

    /** Text that goes into a message as it is. An entry that would make it too long is left out. */
    static Object asJson(Map<String, ?> entries) {
        StringJoiner json = new StringJoiner(',', '{', '}')
        for (Map.Entry<String, ?> entry : entries.entrySet()) {
            String text = "${JsonOutput.toJson(entry.key.toString())}:${JsonOutput.toJson(plain(entry.value, 0))}"
            if (json.length() + text.length() <= LONGEST_JSON) {
                json.add(text)
            }
        }
        return JsonOutput.unescaped(json.toString())
    }

    /** Null if there are no files, or one cannot be measured. */
    Long inputSize() {
        return files.containsValue(null) ? null : files.values().sum() as Long
    }

    Map toJson() {
        return [values: asJson(values), files: files]
    }

    private static Object plain(Object value, int depth) {
        if (value instanceof Map) {
            return depth > DEEPEST ? null : ((Map) value).collectEntries { Map.Entry one -> [String.valueOf(one.key), plain(one.value, depth + 1)] }
        }
        if (value instanceof Collection) {
            return depth > DEEPEST ? null : ((Collection) value).collect { Object one -> plain(one, depth + 1) }
        }
        boolean isNumber = value instanceof Number && Double.isFinite(((Number) value).doubleValue())
        return isNumber || value instanceof Boolean ? value : value?.toString()
    }

    private static boolean isFiles(Object value) {
        Collection all = value instanceof Collection ? (Collection) value : [value]
        return all && all.every { Object one -> one instanceof TaskPath }
    }

    private static long sizeOf(Path path) {
        if (!Files.isDirectory(path)) {
            return Files.size(path)
        }
        return Files.walk(path, FileVisitOption.FOLLOW_LINKS).withCloseable { Stream<Path> paths ->
            paths.filter { Path one -> Files.isRegularFile(one) }.limit(MOST_FILES_IN_A_FOLDER).mapToLong { Path one -> Files.size(one) }.sum()
        }
    }

    /** A file in a record is named as in `sample.reads`. */
    private void measure(String name, Object value, int depth) {
        if (value instanceof TaskPath) {
            addFile(name, ((TaskPath) value).toRealPath())
        } else if (value instanceof Map && depth < DEEPEST) {
            ((Map) value).each { Object key, Object one -> measure("${name}.${key}".toString(), one, depth + 1) }
        } else if (value instanceof Collection && depth < DEEPEST) {
            ((Collection) value).each { Object one -> measure(name, one, depth + 1) }
        }
    }

    private void addFile(String name, Path path) {
        Long others = files.getOrDefault(name, 0L)
        try {
            files.put(name, others == null ? null : (Long) (others + sizeOf(path)))
        } catch (IOException | RuntimeException error) {
            log.debug "allot goes without the size of ${name}: ${error}"
            files.put(name, null)
        }
    }

}
