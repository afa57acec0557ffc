package allot

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.processor.TaskConfig
import nextflow.processor.TaskRun

import java.nio.file.FileVisitOption
import java.nio.file.Files
import java.nio.file.Path
import java.util.concurrent.atomic.AtomicInteger
import java.util.stream.Stream

/** What the attempts of one task share. Nextflow makes a new `TaskRun` for each. */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class SizedTask {

    private static final int MOST_FILES_IN_A_FOLDER = 1000

    final String id
    final Client client
    final Map capacity
    /** The failures of reduced attempts, which the pipeline's own counters must not see. */
    final AtomicInteger excusedInProcess
    int excused
    int excusedWaits
    boolean lackedPs
    private final TaskRun run
    private Attempt first

    SizedTask(TaskRun run, Client client, Map capacity, AtomicInteger excusedInProcess) {
        this.id = run.id.toString()
        this.run = run
        this.client = client
        this.capacity = capacity
        this.excusedInProcess = excusedInProcess
    }

    /** Until its script is taken up, a task is the pipeline's own: `when` decides as it does without allot. */
    boolean isPastGuard() {
        return run.code != null
    }

    /** A task is sized only when something asks, so one that is cached may never be. */
    synchronized Attempt firstAttempt(SizedConfig config) {
        if (first == null) {
            TaskConfig own = config.pipelineConfig()
            Request request = new Request(own, capacity)
            List<String> labels = run.processor.config.getLabels()*.toString()
            Map task = [name: run.processor.name, tag: tagIn(own), labels: labels, inputSize: inputSize()]
            first = new Attempt(this, request, client.call('size', [id: id, task: task, request: request.json]))
        }
        return first
    }

    synchronized void discard() {
        if (first != null) {
            client.send('discard', [id: id])
        }
    }

    /** A tag may read a variable that the script has yet to set. */
    private static String tagIn(TaskConfig own) {
        try {
            return own.get('tag')?.toString()?.trim() ?: null
        } catch (RuntimeException error) {
            log.debug "allot goes without a tag: ${error}"
            return null
        }
    }

    private static long sizeOf(Path path) {
        if (!Files.isDirectory(path)) {
            return Files.size(path)
        }
        return Files.walk(path, FileVisitOption.FOLLOW_LINKS).withCloseable { Stream<Path> paths ->
            paths.filter { Path one -> Files.isRegularFile(one) }.limit(MOST_FILES_IN_A_FOLDER).mapToLong { Path one -> Files.size(one) }.sum()
        }
    }

    /** Null if there are no files, or one cannot be measured. */
    private Long inputSize() {
        try {
            return Internals.inputsOf(run).sum { Path path -> sizeOf(path) } as Long
        } catch (IOException | RuntimeException error) {
            log.debug "allot goes without an input size: ${error}"
            return null
        }
    }

}
