package allot

import static nextflow.processor.ErrorStrategy.RETRY
import static nextflow.processor.ErrorStrategy.TERMINATE

import groovy.transform.CompileStatic
import groovy.util.logging.Slf4j
import nextflow.exception.ProcessSubmitTimeoutException
import nextflow.exception.ProcessUnrecoverableException
import nextflow.processor.ErrorStrategy
import nextflow.processor.TaskConfig
import nextflow.processor.TaskHandler

/** Tells allot of a failed attempt, and of what Nextflow would do about it without allot. */
@Slf4j(category = 'nextflow.allot')
@CompileStatic
class Failure {

    private static final String LACKS_PS = "Command 'ps' required by nextflow"

    private final SizedConfig config
    private final SizedTask task
    private final Attempt attempt
    private final Throwable error
    /** It waited past `maxSubmitAwait`, which Nextflow counts apart from other failures. */
    private final boolean waitedTooLong

    Failure(SizedConfig config, Throwable error) {
        this.config = config
        this.error = error
        task = config.sizedTask()
        attempt = config.currentAttempt()
        waitedTooLong = error.cause instanceof ProcessSubmitTimeoutException
    }

    void report() {
        TaskHandler handler = attempt.handler
        Map outcome = Outcomes.ofFailure(attempt, error)
        if (waitedTooLong || attempt.refusedByScheduler || !handler.submitTimeMillis) {
            outcome.cause = 'submit-error'
        }
        if (error instanceof ProcessUnrecoverableException || error.cause instanceof ProcessUnrecoverableException) {
            ErrorStrategy own = config.pipelineConfig().getErrorStrategy()
            attempt.end(outcome, own.soft ? TERMINATE : own, null, true)
        } else if (!task.lackedPs && outcome.message?.toString()?.contains(LACKS_PS)) {
            retryUnmeasured(outcome)
        } else if (attempt.reduced && outcome.output.toString().contains(KillWatch.NO_COUNT)) {
            retryUnreduced(outcome)
        } else if (attempt.reduced || attempt.refusedByScheduler || (attempt.raised && outcome.cause == 'submit-error')) {
            excuse()
            attempt.end(outcome, TERMINATE)
        } else {
            ErrorStrategy own = ownStrategy()
            attempt.end(outcome, own, own == RETRY ? nextRequest() : null)
            // A plugin's stop may have crossed with this report, and allot then takes the failure for its own.
            if (attempt.reduced) {
                excuse()
            }
        }
    }

    /** allot turned the metrics on, so a task must not be lost to them. */
    private void retryUnmeasured(Map outcome) {
        task.process.metrics.noteLackOfPs(attempt.handler.task.processor.name)
        task.lackedPs = true
        excuse()
        attempt.end(outcome, RETRY, null, true)
    }

    /** Its script never started. The retry is vetted, and so finds that it may not be reduced. */
    private void retryUnreduced(Map outcome) {
        if (!task.process.unwatchable) {
            log.warn "allot: ${attempt.handler.task.processor.name} runs where kills for lack of memory are not counted, so it is not lowered."
        }
        task.process.unwatchable = true
        excuse()
        attempt.end(outcome, TERMINATE)
    }

    private void excuse() {
        attempt.excused = true
        if (waitedTooLong) {
            task.excusedWaits++
        } else {
            task.excused++
            task.process.excused.incrementAndGet()
        }
    }

    private int failures() {
        return waitedTooLong ? 0 : config.getRetryCount()
    }

    private int waits() {
        return waitedTooLong ? attempt.handler.task.submitRetries - task.excusedWaits : 0
    }

    private ErrorStrategy ownStrategy() {
        TaskConfig own = config.pipelineConfig()
        ErrorStrategy strategy = own.getErrorStrategy()
        if (strategy != RETRY) {
            return strategy
        }
        boolean hasErrorsLeft = own.getMaxErrors() == -1 || own.getErrorCount() < own.getMaxErrors()
        return hasErrorsLeft && Math.max(failures(), waits()) <= own.getMaxRetries() ? RETRY : TERMINATE
    }

    private Request nextRequest() {
        Map<String, Object> counters = [attempt: failures() + 1, submitAttempt: waits() + 1] as Map<String, Object>
        return new Request(config.pipelineConfig(counters), task.process)
    }

}
