package allot

import groovy.transform.CompileStatic

import java.util.regex.Pattern

/** A rendered script as its words and its amounts, to compare with the same script at another size. */
@CompileStatic
class ScriptText {

    /** A number, a size such as `8 GB` or `512M`, a duration such as `1h 30m`, or one that is not set. */
    private static final Pattern AMOUNT = ~/\bnull\b|\d+(?:\.\d+)?(?:E\d+)?(?: ?[KMGT]B?\b| B\b|(?:ms|[dhms])(?: \d+(?:ms|[dhms]))*\b)?/
    private static final Pattern ZERO = ~/^0+(\.0+)?(?![\d.])/
    /** allot cannot find a file that a variable names, and reads none outside the task's folder. */
    private static final Pattern DISCARDS_ERRORS = ~/[2&]>>?\s*["']?[\/$]|\/dev\/null\s+2>&1|2>&-|(2>&1\s*\||\|&)(?!\s*tee\b)/
    private static final Pattern SAVES_ERRORS = ~/[2&]>>?\s*[^\s&>]|>\s*\S+\s+2>&1/
    private static final Pattern HIDES_STATUS = ~/\||[$<]\(|`|\bif\b/
    /** In the patterns below, `\x00` is an amount that a size has changed. */
    private static final String MARK = '\0'
    private static final Pattern ASSIGNED = ~/(?<![-\w])(\w+) *(?:=|<-) *(?:[^\s;]*|"[^"\n]*|[$]\(\([^\n;]*)\x00/
    private static final Pattern TESTED = Pattern.compile([
        /\b(?:if|elif|while|until|case)[\s(][^;\n]*\x00/,
        /(?<![$])\(\((?:(?!\)\)).)*\x00|\(\([^\n)]*\x00[^\n)]*\?/,
        // A test that does more than fail or wait.
        /(?:\[|\btest)\s[^;\n\]]*\x00[^;\n&|]*(?:&&|\|\|)(?!\s*(?:[({][^\n)}]*)?\b(?:exit [1-9]|kill\b|sleep\b))/,
    ].join('|'))
    private static final Pattern COMPUTED = Pattern.compile([
        /(?:\(\(|[$]\[)(?:(?!\)\)).)*\x00|\b(?:expr|let)\s[^;\n]*\x00/,
        /(?:echo|printf)\s[^;\n|]*\x00[^;\n|]*\|\s*(?:bc|awk)\b|\b(?:awk\s|(?:perl|python3?|Rscript)\s+-[ce])[^\n|]*\x00/,
    ].join('|'))

    private final List<String> words
    private final List<String> amounts

    ScriptText(String text) {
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

    /** Whether it compares a changed amount as it runs, where no rendering shows the branch. */
    boolean testsChangeFrom(ScriptText own) {
        return TESTED.matcher(markedBeside(own)).find()
    }

    /** Whether it computes with a changed amount as it runs, and so might reach 0. */
    boolean computesWithChangeFrom(ScriptText own) {
        return COMPUTED.matcher(markedBeside(own)).find()
    }

    /**
     * Whether a command that is told its size could run out of it with neither its exit status nor
     * its message to show for that. `losesFiles` is for a task whose folder is not kept.
     */
    boolean hidesFailureBeside(ScriptText own, boolean losesFiles) {
        return markedBeside(own).readLines().any { String line ->
            line.contains(MARK) && line =~ HIDES_STATUS && (line =~ DISCARDS_ERRORS || (losesFiles && line =~ SAVES_ERRORS))
        }
    }

    /** Its text, with a mark for each changed amount and for each variable that is made from one. */
    private String markedBeside(ScriptText own) {
        StringBuilder marked = new StringBuilder(words.first())
        amounts.eachWithIndex { String amount, int at -> marked.append(amount == own.amounts[at] ? amount : MARK).append(words[at + 1]) }
        return withVariables(marked.toString().replace('\\\n', ' '), [])
    }

    private String withVariables(String text, List<String> known) {
        List<String> names = text.findAll(ASSIGNED) { List<String> found -> found[1] } - known
        return names ? withVariables(text.replaceAll(/(?<![-\w])(?:${names.join('|')})\b(?!=[^=])/, MARK), known + names) : text
    }

}
