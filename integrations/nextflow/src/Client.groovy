package allot

import groovy.json.JsonOutput
import groovy.json.JsonSlurper
import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.exception.AbortOperationException

import java.util.concurrent.CompletableFuture
import java.util.concurrent.CompletionException
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.atomic.AtomicInteger
import java.util.function.Consumer

/** JSON-RPC with `allot serve --engine`, which is a child process. Any thread may call it. */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class Client {

    private static final List<String> DEFAULT_COMMAND = ['allot', 'serve', '--engine']

    private final Process server
    private final Writer output
    private final Map<Integer, CompletableFuture<Map>> unanswered = new ConcurrentHashMap<>()
    private final AtomicInteger ids = new AtomicInteger()
    private final Consumer<String> onFailure
    private volatile String lastWords = ''
    private volatile String death

    /** `onFailure` is told of each call that fails, and of the server's exit. */
    Client(Consumer<String> onFailure) {
        this.onFailure = onFailure
        String given = System.getenv('ALLOT_SERVE')
        List<String> command = given ? new JsonSlurper().parseText(given) as List<String> : DEFAULT_COMMAND
        try {
            server = new ProcessBuilder(command).start()
        } catch (IOException error) {
            throw new AbortOperationException("allot cannot start: ${error.message}. Put it on the PATH, or set ALLOT_SERVE.")
        }
        output = new OutputStreamWriter(server.outputStream, 'UTF-8')
        Thread logger = Thread.startDaemon('allot log') { relayLog() }
        Thread.startDaemon('allot answers') { readAnswers(logger) }
    }

    CompletableFuture<Map> send(String method, Map params) {
        int id = ids.incrementAndGet()
        CompletableFuture<Map> answer = new CompletableFuture<>()
        unanswered[id] = answer
        String line = JsonOutput.toJson([jsonrpc: '2.0', id: id, method: method, params: withoutNulls(params)])
        try {
            synchronized (output) {
                output.write(line + '\n')
                output.flush()
            }
        } catch (IOException error) {
            // The server has gone, and the thread that reads its answers says why.
            log.debug "allot did not take ${method}", error
        }
        if (death) {
            answer.completeExceptionally(new AbortOperationException(death))
        }
        return answer
    }

    Map call(String method, Map params) {
        try {
            return send(method, params).join()
        } catch (CompletionException error) {
            onFailure.accept(error.cause.message)
            throw error.cause
        }
    }

    private static Map withoutNulls(Map map) {
        Map kept = [:]
        for (Map.Entry entry : map.entrySet()) {
            if (entry.value != null) {
                kept[entry.key] = entry.value instanceof Map ? withoutNulls((Map) entry.value) : entry.value
            }
        }
        return kept
    }

    /** Through Nextflow's log, since its progress display would draw over anything else. */
    private void relayLog() {
        server.errorStream.eachLine('UTF-8') { String line ->
            lastWords = line.startsWith('error: ') ? " It said: ${line - 'error: '}" : lastWords
            line.startsWith('warning: ') ? log.warn("allot: ${line - 'warning: '}") : log.info("allot: ${line}")
        }
    }

    private void readAnswers(Thread logger) {
        JsonSlurper json = new JsonSlurper()
        try {
            server.inputStream.eachLine('UTF-8') { String line -> settle(json.parseText(line) as Map) }
        } finally {
            server.outputStream.closeQuietly()
            int status = server.waitFor()
            logger.join(1000)
            death = "allot has stopped, with exit status ${status}, so no task can be sized.${lastWords}"
            unanswered.values().each { CompletableFuture<Map> answer -> answer.completeExceptionally(new AbortOperationException(death)) }
            onFailure.accept(death)
        }
    }

    private void settle(Map message) {
        CompletableFuture<Map> answer = unanswered.remove(message.id)
        if (message.error) {
            answer.completeExceptionally(new AbortOperationException("allot: ${(message.error as Map).message}"))
        } else {
            answer.complete(message.result as Map)
        }
    }

}
