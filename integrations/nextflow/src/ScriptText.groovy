package allot

import groovy.transform.CompileStatic

import java.util.regex.Pattern

/** A rendered script as its words and its amounts, to compare with the same script at another size. */
@CompileStatic
class ScriptText {

    /** A number, a size such as `8 GB` or `512M`, a duration such as `1h 30m`, or one that is not set. */
    private static final Pattern AMOUNT = ~/\bnull\b|\d+(?:\.\d+)?(?:E\d+)?(?: ?[KMGT]B?\b| B\b|(?:ms|[dhms])(?: \d+(?:ms|[dhms]))*\b)?/
    private static final Pattern ZERO = ~/^0+(\.0+)?(?![\d.])/
    private static final Pattern DISCARDS_ERRORS = ~/[2&]>>?\s*\/dev\/null|\/dev\/null\s+2>&1|2>&-|(2>&1\s*\||\|&)(?!\s*tee\b)/
    private static final Pattern SAVES_ERRORS = ~/[2&]>>?\s*[^\s&>]|>\s*\S+\s+2>&1/
    private static final Pattern HIDES_STATUS = ~/\||[$<]\(|`|\bif\b/

    private final List<String> lines
    private final List<String> words
    private final List<String> amounts

    ScriptText(String text) {
        lines = text.replace('\\\n', ' ').readLines()
        words = AMOUNT.split(text, -1).toList()
        amounts = text.findAll(AMOUNT)
    }

    boolean hasWordsOf(ScriptText other) {
        return words == other.words
    }

    /** The places at which its amounts are not those of a script with the same words. */
    List<Integer> changesFrom(ScriptText other) {
        return (0..<amounts.size()).findAll { Integer at -> amounts[at] != other.amounts[at] }
    }

    /** Whether an amount has become 0, or a fraction, which a tool may read as something else. */
    boolean breaksAnAmountOf(ScriptText own) {
        return changesFrom(own).any { Integer at ->
            ZERO.matcher(amounts[at]).find() || (amounts[at].contains('.') && !own.amounts[at].contains('.'))
        }
    }

    /**
     * Whether a command that is told its size could run out of it with neither its exit status nor
     * its message to show for that. `losesFiles` is for a task whose folder is not kept.
     */
    boolean hidesFailureBeside(ScriptText own, boolean losesFiles) {
        return (lines - own.lines).any { String line ->
            line =~ HIDES_STATUS && (line =~ DISCARDS_ERRORS || (losesFiles && line =~ SAVES_ERRORS))
        }
    }

}
