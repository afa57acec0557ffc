package allot

import groovy.transform.CompileStatic
import nextflow.exception.ProcessFailedException
import nextflow.processor.TaskRun

import java.nio.file.DirectoryStream
import java.nio.file.Files
import java.nio.file.LinkOption
import java.nio.file.Path
import java.util.regex.Matcher
import java.util.regex.Pattern

/** Shows allot all that a reduced or capped attempt said, before Nextflow takes its exit 0 for a success. */
@CompileStatic
class Proof {

    private static final int PART = 250_000
    /** The file in `2> x`, `&> x` or `> x 2>&1`. */
    private static final Pattern REDIRECTION = ~/[2&]>>?\s*["']?(\w[\w.\/+-]*)|>\s*["']?(\w[\w.\/+-]*)["']?\s+2>&1/

    private final SizedTask task
    private final Attempt attempt
    private final StringBuilder unsent = new StringBuilder()

    Proof(SizedTask task, Attempt attempt) {
        this.task = task
        this.attempt = attempt
    }

    /** Throws a `Disproof` at the first sign that it ran out of something. */
    void check() {
        TaskRun run = attempt.handler.task
        try {
            for (Path log : logsOf(run)) {
                new InputStreamReader(Files.newInputStream(log), 'UTF-8').eachLine { String line -> add(line) }
            }
        } catch (IOException error) {
            throw new Disproof(run, [cause: 'error', message: "Its success cannot be proven: ${error}".toString()])
        }
        add(Outcomes.outputOf(attempt, []))
        send()
    }

    /** Its stderr, and the files to which the script may have sent a tool's. A link is an input. */
    private static Collection<Path> logsOf(TaskRun run) {
        List<String> names = [TaskRun.CMD_ERRFILE]
        Matcher redirection = REDIRECTION.matcher(run.getScript())
        while (redirection.find()) {
            names << (redirection.group(1) ?: redirection.group(2))
        }
        Files.newDirectoryStream(run.workDir).withCloseable { DirectoryStream<Path> files ->
            names.addAll(files*.fileName*.toString().findAll { String name -> name ==~ /[^.].*\.(log|err|stderr)/ })
        }
        return names.unique().collect { String name -> run.workDir.resolve(name) }
            .findAll { Path path -> Files.isRegularFile(path, LinkOption.NOFOLLOW_LINKS) }
    }

    private void add(String text) {
        unsent.append(text).append('\n')
        if (unsent.length() > PART) {
            send()
        }
    }

    private void send() {
        Map sign = task.process.client.call('verify', [id: task.id, outcome: [output: unsent.toString()]])
        unsent.length = 0
        if (sign != null) {
            throw new Disproof(attempt.handler.task, sign)
        }
    }

    static class Disproof extends ProcessFailedException {

        final Map sign

        Disproof(TaskRun run, Map sign) {
            super("Process `${run.lazyName()}` exited 0 with less than its request, but shows signs of ${sign['cause']}".toString())
            this.sign = sign
        }

    }

}
