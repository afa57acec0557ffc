package allot

import groovy.transform.CompileStatic

/** Adds flags of `sbatch` to a `clusterOptions`, which is text or a list. Of two flags of one name, the later counts. */
@CompileStatic
class ClusterOptions {

    static Object around(Object own, List<String> before, List<String> after) {
        if (!before && !after) {
            return own
        }
        List<String> owns = own instanceof Collection ? ((Collection) own)*.toString() : [own?.toString()].findAll()
        List<String> all = before.collect { String flag -> quoted(flag) } + owns + after.collect { String flag -> quoted(flag) }
        return own instanceof Collection ? all : all.join(' ')
    }

    /** The flag goes in a comment of a shell script, which a new line would end. */
    private static String quoted(String flag) {
        return flag ==~ /[\w=:,.\/%@+-]+/ ? flag : '"' + flag.replaceAll(/[\r\n]/, ' ').replaceAll(/["\\]/, '\\\\$0') + '"'
    }

}
